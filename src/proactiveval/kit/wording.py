"""A check's report as text."""

from textwrap import indent

from proactiveval.kit.check import Report
from proactiveval.kit.diagnosis import duration, memory_use


def describe(report: Report) -> str:
    findings = [
        f"{'Error' if finding.fatal else 'Warning'}: {finding.kind.replace('_', ' ')}\n"
        + indent(f"{finding.cause}\nFix: {finding.fix}", "  ")
        for finding in report.findings
    ]
    return "\n\n".join(filter(None, [_figures(report), *findings, _verdict(report)]))


def _verdict(report: Report) -> str:
    phase = report.conditions.phase
    limits = f"the limits of {phase}" if phase else "the default limits"
    if report.passed:
        return f"{report.image} passes under {limits}."
    if any(finding.kind == "other_gpus" for finding in report.findings):
        return f"{report.image} fails here, without the track's GPUs. With them, it may pass."
    return f"{report.image} would fail under {limits}."


def _figures(report: Report) -> str:
    measured, conditions, limits = report.measured, report.conditions, report.conditions.limits
    if measured is None:
        return ""
    rows = {
        "Start": f"{duration(measured.start_seconds)} of {duration(limits.start_seconds)}",
        "Mean step": f"{duration(measured.step_seconds)} of {duration(limits.step_seconds)}",
        "Memory": memory_use(measured.memory, limits.memory),
        "Replies": f"{measured.replies} in {measured.steps} steps",
    }
    for run in conditions.workloads:
        rows[f"Time for {run.split}"] = (
            f"about {duration(report.projected_seconds[run.split])} of "
            f"{duration(limits.run_seconds)}, for {run.steps:,} steps and {run.starts:,} start(s)"
        )
    if conditions.hardware:
        rows["The track runs on"] = conditions.hardware
    width = max(map(len, rows))
    return "\n".join(f"{name:{width}}  {value}" for name, value in rows.items())
