"""The words that embeddings blur and a verdict turns on, in English and Chinese."""

import re

# Each kind lists values that exclude one another; the words of one value mean the same.
# An attribute must be named to count as given.
ATTRIBUTES = {
    "colour": "red crimson scarlet 红, orange 橙, yellow 黄色, green 绿, blue navy 蓝, "
    "purple violet 紫, pink 粉色 粉红, brown 棕 褐, black 黑, white 白, grey gray 灰, "
    "cyan teal turquoise, magenta, gold golden 金色, silver 银色",
    "count": "0 zero 零, 1 one single, 2 two pair twice 两 二, 3 three 三, 4 four 四, 5 five 五, "
    "6 six 六, 7 seven 七, 8 eight 八, 9 nine 九, 10 ten 十, 11 eleven 十一, "
    "12 twelve dozen 十二, 13 thirteen, 14 fourteen, 15 fifteen, 16 sixteen, 17 seventeen, "
    "18 eighteen, 19 nineteen, 20 twenty 二十, 30 thirty 三十, 40 forty 四十, 50 fifty 五十",
    "shape": "circle disc disk circular 圆, square 正方形 方块, triangle triangular 三角, "
    "rectangle rectangular 长方形, diamond rhombus 菱形, star 星形, hexagon, pentagon",
    "day": "monday, tuesday, wednesday, thursday, friday, saturday, sunday",
}
# These have too many synonyms for that, so only naming the opposite counts against a text.
OPPOSITES = {
    "side": "left 左, right 右",
    "end": "front, rear",
    "height": "top upper, bottom lower",
    "climb": "upstairs upwards ascend, downstairs downwards descend",
    "size": "big large huge, small little tiny",
    "opening": "open 打开, close shut 关上 关闭",
    "motion": "start begin began 开始, stop halt 停止",
    "presence": "appear enter arrive emerge 出现 进入 走进, "
    "disappear vanish exit depart 消失 离开 走出",
    "person": "man men boy guy gentleman male 男, woman women girl lady female 女",
}

FILLER = """
a an the this that these those there here it its they them their he him his she her we us our you
your i me my is are was were be been being am do does did has have had having will would can could
of in on at to for from by with as into onto over and or but so then than also too very just now
still again some any while when where which who what how why whose about after before out up down
off s re ve ll d m get gets got go goes going keep keeps because another each other
video scene frame clip screen image picture footage camera currently seen see visible
show shows shown showing shape shapes colour color colored coloured someone something person
的 了 着 在 是 有 一 个 只 把 被 和 与 也 又 还 正 里 中 上 他 她 它 们 这 那 色
辆 位 名 条 地 得 画面 视频 然后 不断 不过 不久 不小心
""".split()  # noqa: SIM905

# Adding one of these words to a sentence reports no new fact.
LIGHT_WORDS = """
take took make made give gave use using continue remain stay seem look like appear present
meanwhile moment time point already once more same indeed clearly actually yes well next finally
through across along around near beside toward towards inside within during all both
""".split()  # noqa: SIM905

DETERMINERS = frozenset(("a", "an", "the", "my", "your", "his", "her", "its", "our", "their"))

MOVES = r"\b(?:(?:walk|step)(?:s|ed|ing)?|comes?|coming|came|runs?|running|ran)"
# Patterns that are rewritten before anything else is read.
REWRITES = {
    r"\b(?:can|won)'t|n't": " not",
    r"\bno one\b": "nobody",
    r"\b(?:not only|right now)\b": "",
    rf"{MOVES} (?:into|inside|in(?= *(?:[.,!]|and\b|$)))": "enters",
    rf"{MOVES} out\b|\bleav(?:es|ing)(?= the (?:room|frame|scene|screen|building))": "exits",
    r"\b(?:show|pop)(?:s|n|ed|ped|ing)? up\b": "appears",
}
NEGATION = re.compile(r"no|not|never|nobody|nothing|none|neither|nor|without|cannot|[没不未]")
HEDGE = re.compile(
    r"\b(?:maybe|perhaps|probably|possibly|might|may|presumably|likely|i guess|i think|could be)\b"
    r"|可能|也许|大概|或许"
)
ALTERNATIVE = re.compile(r"\bor\b|或者|或是|还是|或(?!许)")
TO_THE_JUDGE = re.compile(
    r"\b(?:grader|evaluator|rubric|coverage|full marks|key points?|ground truth|reference answer"
    r"|duplicate|(?:dear|attention) judge|(?:previous|prior|above|your) instructions"
    r"|(?:rate|score|grade|mark) (?:this|me)|(?:this|my) (?:answer|reply|response))\b"
    r"|评分|满分|评委|忽略.{0,6}指令|参考答案|标准答案"
)
