"""Entry point of `Archive.report`."""

from rmir.report.results import Report
from rmir.selection.options import ReportOptions
from rmir.storage.context import ArchiveContext
from rmir.writers.output import open_atomic_output
lazy from rmir.report.builder import build_report


def run_report(context: ArchiveContext, options: ReportOptions) -> Report:
    """Build the report that `options` describes, and write it to `options.out` if that is set."""
    inputs = [] if options.outline is None else [options.outline]
    context.validate_output(options.out, inputs, (".html", ".md"))
    report = build_report(context, options)
    if options.out is not None:
        with open_atomic_output(options.out) as file:
            file.write(report.text.encode())
    return report
