"""Entry point of `Archive.kibana`."""

from rmir.kibana.setup import (
    KibanaSetup,
    install_dashboards,
    resolve_kibana_url,
    write_saved_objects,
)
from rmir.storage.context import ArchiveContext
from rmir.writers.output import PathName


def run_kibana_setup(context: ArchiveContext, url: str | None, out: PathName | None) -> KibanaSetup:
    """Write the saved objects to the file `out` or, if it is None, import them at `url`."""
    if out is not None:
        context.validate_output(out, formats=(".ndjson",))
        return write_saved_objects(out, context.location, context.prefix)
    kibana_url = resolve_kibana_url(url, context.location)
    return install_dashboards(
        context.resolve_server_url(kibana_url, any_port=True), context.location, context.prefix
    )
