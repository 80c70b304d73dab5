// The replay viewer. Text from systems, judges and data sets only ever becomes text nodes.
"use strict";

(() => {
  const part = (name) => document.getElementById(`replay-${name}`);
  if (!part("index")) return;
  const index = JSON.parse(part("index").textContent);
  const LISTED_AT_ONCE = 100;
  const SVG_TAGS = new Set(["svg", "rect", "circle", "line", "path", "text", "title"]);

  let episode = null;
  let wanted = null;
  let time = 0;
  let playing = null;
  let listed = LISTED_AT_ONCE;

  function make(tag, attributes = {}, ...children) {
    const node = SVG_TAGS.has(tag)
      ? document.createElementNS("http://www.w3.org/2000/svg", tag)
      : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    for (const child of children.flat()) if (child) node.append(child);
    return node;
  }

  function fill(node, children) {
    node.replaceChildren();
    for (const child of children) if (child) node.append(child);
  }

  const seconds = (value) => `${Number(value.toFixed(2))} s`;
  const tone = (mark) =>
    !mark ? "outside" : mark.value >= 0.999 ? "full" : mark.value > 0 ? "part" : "none";
  const timeButton = (at, label = seconds(at)) =>
    make("button", { type: "button", class: "replay-time", "data-seek": at }, label);

  // The list of episodes

  const ORDERS = {
    lost: (entry) => -entry.lost[0],
    kept: (entry) => entry.lost[0],
    gap: (entry) => -Math.abs(entry.lost[0] - entry.lost[1]),
    number: (entry) => entry.number,
  };

  function drawList() {
    const sought = part("search").value.trim().toLowerCase();
    const key = ORDERS[part("order").value];
    const matches = index.episodes
      .filter((entry) => `${entry.id} ${entry.subset} ${entry.question}`.toLowerCase().includes(sought))
      .sort((a, b) => key(a) - key(b));
    const lost = (entry) => entry.lost.map((value) => (value === null ? "–" : value.toFixed(2))).join(" / ");
    const link = (entry) =>
      make("a", { href: `#episode-${entry.number}`, title: entry.id },
        make("b", {}, entry.id), make("span", { title: "Points lost" }, lost(entry)),
        make("small", {}, entry.question));
    fill(part("list"), matches.slice(0, listed).map((entry) => make("li", {}, link(entry))));
    part("more").hidden = matches.length <= listed;
    markCurrent();
  }

  function markCurrent() {
    for (const link of part("list").querySelectorAll("a")) {
      link.ariaCurrent = link.hash === `#episode-${wanted}` ? "true" : null;
    }
  }

  // Loading an episode

  function open() {
    const named = index.episodes.find((entry) => `#episode-${entry.number}` === location.hash);
    if (!named && wanted !== null && location.hash) return;
    wanted = (named ?? index.episodes[0]).number;
    markCurrent();
    const address = index.episode_url.replace("NUMBER", wanted);
    if (address.endsWith(".js")) {
      const script = make("script", { src: address });
      script.onload = () => script.remove();
      script.onerror = () => complain(`${address} is missing. Keep the report beside its folder.`);
      document.head.append(script);
    } else {
      fetch(address)
        .then(async (response) => (response.ok ? receive(await response.json()) : complain((await response.json()).message)))
        .catch(() => complain("The episode could not be loaded. Reload the page to try again."));
    }
  }

  function complain(message) {
    part("problem").textContent = message;
    part("problem").hidden = !message;
  }

  function receive(loaded) {
    if (loaded.number !== wanted) return;
    pause();
    complain("");
    episode = loaded;
    episode.targets = episode.runs.find((run) => run.grade)?.grade.targets ?? [];
    for (const [place, run] of episode.runs.entries()) {
      const marks = (run.grade?.targets ?? []).flatMap((target) => target.marks);
      const best = new Map(marks.sort((a, b) => a.value - b.value).map((mark) => [mark.time, mark]));
      run.name = index.systems[place];
      run.replies = (run.transcript?.replies ?? []).map((reply) => ({ ...reply, mark: best.get(reply.time) }));
    }
    part("question").textContent = episode.question;
    part("id").textContent = episode.id;
    part("scrubber").max = episode.duration;
    part("frame").hidden = true;
    part("frame").removeAttribute("src");
    part("no-frame").hidden = false;
    drawDialogue();
    drawTimeline();
    drawTargets();
    seek(episode.frame_times[0] ?? 0);
  }

  // Drawing it

  function drawDialogue() {
    const said = [
      ...episode.turns.map((turn) => ({ ...turn, name: "User", style: "user" })),
      ...episode.runs.flatMap((run) =>
        run.replies.map((reply) => ({ ...reply, name: run.name, style: tone(reply.mark) }))),
    ].sort((a, b) => a.time - b.time);
    fill(part("dialogue"), said.map((line) =>
      make("li", { class: line.style, "data-time": line.time },
        make("small", {}, `${line.name}, ${seconds(line.time)}`), line.text)));
  }

  const across = (at) => `${(100 * at) / episode.duration}%`;

  function lane(label, height, shapes) {
    return make("div", { class: "replay-lane" },
      make("small", { title: label }, label),
      make("svg", { height, role: "img", "aria-label": `Timeline: ${label}` },
        make("rect", { class: "ground", width: "100%", height, rx: 4 }), shapes,
        make("line", { class: "playhead", y1: -2, y2: height + 2 })));
  }

  function drawTimeline() {
    const rowEnds = [];
    const spans = [...episode.targets].sort((a, b) => a.start - b.start).map((target) => {
      let row = rowEnds.findIndex((end) => end <= target.start);
      if (row < 0) row = rowEnds.length;
      rowEnds[row] = target.end;
      const width = across(Math.max(target.end - target.start, episode.duration / 200));
      return make("rect", { class: "span", x: across(target.start), y: 4 + 16 * row, width, height: 12, rx: 3 },
        make("title", {}, target.text));
    });
    const dot = (line, style) =>
      make("circle", { class: style, cx: across(line.time), cy: 10, r: 5.5, "data-seek": line.time },
        make("title", {}, `${seconds(line.time)}: ${line.text}`));
    const step = [0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((size) => episode.duration / size <= 8)
      ?? Math.ceil(episode.duration / 8);
    const ticks = Array.from({ length: Math.floor(episode.duration / step) + 1 }, (_, count) =>
      make("text", { x: across(count * step), y: 11 }, String(count * step)));
    fill(part("timeline"), [
      episode.turns.length > 1 && lane("User", 20, episode.turns.map((turn) => dot(turn, "turn"))),
      spans.length > 0 && lane("Gold", 4 + 16 * rowEnds.length, spans),
      ...episode.runs.map((run) => lane(run.name, 20, run.replies.map((reply) => dot(reply, tone(reply.mark))))),
      make("div", { class: "replay-lane" }, make("small", {}, "Seconds"), make("svg", { height: 14, "aria-hidden": true }, ticks)),
    ]);
  }

  function curve(target) {
    const length = target.end - target.start;
    if (!target.curve.length || length <= 0) return null;
    const x = (after) => 26 + (270 * Math.min(after, length)) / length;
    const y = (height) => 76 - 70 * height;
    const steps = target.curve.map(([after, height]) => `H${x(after)}V${y(height)}`).join("");
    const line = `M26,${y(target.curve[0][1])}${steps}H296`;
    const label = (left, top, text) => make("text", { x: left, y: top }, text);
    return make("svg", { class: "replay-curve", viewBox: "0 0 310 92", role: "img", "aria-label": "Credit over the span; its area is what was earned" },
      make("rect", { class: "ground", x: 26, y: 6, width: 270, height: 70 }),
      make("path", { class: "area", d: `${line}V76H26Z` }), make("path", { class: "line", d: line }),
      label(11, 11, "100"), label(16, 78, "0"), label(161, 90, `The area is what was earned, over ${seconds(length)}`));
  }

  function verdict(mark) {
    return make("li", { class: tone(mark) }, timeButton(mark.time), " ", mark.text,
      make("small", {}, make("b", {}, `${mark.label}. `), mark.reason),
      mark.duplicate && make("small", {}, make("b", {}, "duplicate. "), mark.duplicate_reason));
  }

  function runColumn(run, heading, figure, items, otherwise) {
    const name = episode.runs.length > 1 && make("b", {}, `${run.name} `);
    return make("div", { class: "replay-run" },
      (name || heading) && make("div", {}, make("p", {}, name, heading), figure),
      make("ol", {}, items.length ? items : make("li", {}, make("small", {}, otherwise))));
  }

  function card(attributes, header, column) {
    return make("section", { class: "replay-target", ...attributes },
      make("header", {}, header), make("div", { class: "replay-runs" }, episode.runs.map(column)));
  }

  function drawTargets() {
    const failures = episode.runs.filter((run) => run.failed).map((run) =>
      make("p", { class: "replay-failure" },
        make("b", {}, `${run.name} failed this episode: ${run.failed}. `), run.transcript?.detail));
    const targets = episode.targets.map((gold, place) => {
      const when = gold.end > gold.start ? `${Number(gold.start.toFixed(2))}–${seconds(gold.end)}` : seconds(gold.start);
      const header = [timeButton(gold.start, when), make("h4", {}, gold.text)];
      return card({ "data-start": gold.start, "data-end": gold.end }, header, (run) => {
        const target = run.grade?.targets[place];
        if (!target) return runColumn(run, "", null, [], "Not judged.");
        const earned = make("span", {}, "earned ", make("b", {}, (100 * target.earned).toFixed(1)), " of 100");
        return runColumn(run, earned, curve(target), target.marks.map(verdict), "No reply counted here.");
      });
    });
    const loose = (run) => run.replies.filter((reply) => !reply.mark);
    const title = episode.runs.some((run) => run.grade) ? "Replies matched to no span" : "Replies, not judged";
    const others = episode.runs.some((run) => loose(run).length) &&
      card({}, make("h4", {}, title), (run) =>
        runColumn(run, "", null, loose(run).map((reply) => make("li", {}, timeButton(reply.time), " ", reply.text)), "None."));
    const notes = episode.runs.some((run) => run.grade?.notes.length) &&
      card({}, make("h4", {}, "Notes on the score"), (run) =>
        runColumn(run, "", null, (run.grade?.notes ?? []).map((note) => make("li", {}, note)), "None."));
    fill(part("targets"), [...failures, notes, ...targets, others]);
  }

  // Playing it

  function showFrame() {
    const frame = part("frame");
    const place = episode.frame_times.findLastIndex((at) => at <= time + 1e-6);
    part("no-frame").textContent = episode.frame_url ? "No frame yet" : "No frames";
    if (!episode.frame_url || place < 0) {
      frame.hidden = true;
      frame.removeAttribute("src");
      part("no-frame").hidden = false;
      return;
    }
    // One request at a time, so that a slow line skips frames and never falls behind.
    const address = episode.frame_url.replace("INDEX", place);
    if (frame.complete && frame.getAttribute("src") !== address) frame.src = address;
  }

  function seek(to) {
    if (!episode) return;
    time = Math.min(Math.max(to, 0), episode.duration);
    part("scrubber").value = time;
    part("scrubber").ariaValueText = seconds(time);
    part("clock").textContent = `${time.toFixed(1)} / ${episode.duration.toFixed(1)} s`;
    for (const playhead of part("timeline").querySelectorAll(".playhead")) {
      playhead.setAttribute("x1", across(time));
      playhead.setAttribute("x2", across(time));
    }
    for (const target of part("targets").children) {
      target.classList.toggle("current", target.dataset.start <= time && time <= target.dataset.end);
    }
    let changed = false;
    for (const line of part("dialogue").children) {
      const later = line.dataset.time > time + 1e-6;
      if (line.hidden !== later) [line.hidden, changed] = [later, true];
    }
    if (changed) part("dialogue").scrollTop = part("dialogue").scrollHeight;
    showFrame();
  }

  function play() {
    if (!episode) return;
    if (time >= episode.duration) seek(0);
    let before = performance.now();
    playing = setInterval(() => {
      const now = performance.now();
      seek(time + ((now - before) / 1000) * part("speed").value);
      before = now;
      if (time >= episode.duration) pause();
    }, 40);
    part("play").textContent = "Pause";
  }

  function pause() {
    clearInterval(playing);
    playing = null;
    part("play").textContent = "Play";
  }

  function stepFrame(event) {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!way || !episode?.frame_times.length) return;
    event.preventDefault();
    const times = episode.frame_times;
    seek((way > 0 ? times.find((at) => at > time + 1e-6) : times.findLast((at) => at < time - 1e-6)) ?? time);
  }

  function seekToClick(event) {
    const marked = event.target.closest("[data-seek]");
    const track = event.target.closest(".replay-lane svg")?.getBoundingClientRect();
    if (marked) seek(Number(marked.dataset.seek));
    else if (track) seek((episode.duration * (event.clientX - track.left)) / track.width);
    if (marked?.matches("button")) part("frame").parentNode.scrollIntoView({ block: "nearest" });
  }

  window.receiveEpisode = receive;
  window.addEventListener("hashchange", open);
  document.getElementById("replay").addEventListener("click", seekToClick);
  part("frame").onload = part("frame").onerror = ({ type }) => {
    part("frame").hidden = type === "error";
    part("no-frame").hidden = type === "load";
    showFrame();
  };
  part("play").onclick = () => (playing ? pause() : play());
  part("scrubber").oninput = () => seek(Number(part("scrubber").value));
  part("scrubber").onkeydown = stepFrame;
  part("search").oninput = part("order").onchange = drawList;
  part("more").onclick = () => {
    listed += LISTED_AT_ONCE;
    drawList();
  };
  drawList();
  open();
})();
