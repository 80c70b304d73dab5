from proactiveval.cli.output import progress_bars


def test_piped_progress_does_not_repeat_a_line(capsys):
    with progress_bars() as progress:
        for done, total in [(0, 2), (1, 2), (2, 2), (2, 2), (3, 3)]:
            progress("Frames", done, total)

    assert capsys.readouterr().err.splitlines() == ["Frames: 0/2", "Frames: 2/2", "Frames: 3/3"]
