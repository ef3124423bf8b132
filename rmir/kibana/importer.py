"""A client for Kibana's saved object import API."""

import msgspec
lazy import urllib3

from rmir.errors import RmirError
from rmir.transport.connection import Json
from rmir.transport.credentials import ServerUrl
from rmir.transport.retry import RetryPolicy, is_transient_status

_MANUAL_IMPORT_HINT = "or write the objects with --out FILE.ndjson and import them in Kibana"


class _ImportedObject(msgspec.Struct, rename="camel"):
    id: str
    destination_id: str | None = None


class _FailedObject(msgspec.Struct):
    id: str
    error: Json = {}


class _ImportResponse(msgspec.Struct, rename="camel"):
    success: bool
    success_count: int
    success_results: list[_ImportedObject] = []
    errors: list[_FailedObject] = []


class _ErrorResponse(msgspec.Struct):
    message: str


def import_objects(kibana: ServerUrl, ndjson: bytes) -> dict[str, str]:
    """Import the saved objects in `ndjson` into `kibana`, overwriting existing ones.

    Returns a mapping from source id to destination id for the objects that Kibana renamed,
    which it does when another space has an object with the same id.
    """
    status, body = _post_objects(kibana, ndjson)
    if status != 200:
        raise _build_status_error(kibana, status, body)
    if not (response := _decode_response(body, _ImportResponse)):
        raise _build_error(kibana, "did not return a Kibana import response", "", "Check --url")
    # The status is 200 even if every object failed.
    object_count = ndjson.count(b"\n")
    if not response.success or response.success_count != object_count:
        causes = "; ".join(
            f"{failed.id}: {failed.error.get('message') or failed.error.get('type')}"
            for failed in response.errors
        )
        problem = f"did not complete the import of {object_count} objects"
        raise _build_error(kibana, problem, causes, "Check that it is Kibana 9, and read its log")
    return {
        imported.id: imported.destination_id
        for imported in response.success_results
        if imported.destination_id
    }


def _post_objects(kibana: ServerUrl, ndjson: bytes) -> tuple[int, bytes]:
    with urllib3.PoolManager(ssl_context=kibana.create_ssl_context()) as pool:
        for _ in RetryPolicy(kibana.config.retry_for).iter_attempts():
            try:
                response = pool.request(
                    "POST",
                    f"{kibana}/api/saved_objects/_import?overwrite=true",
                    fields={"file": ("rmir.ndjson", ndjson, "application/ndjson")},
                    headers=kibana.build_headers() | {"kbn-xsrf": "true"},
                    timeout=kibana.config.timeout,
                    retries=False,
                    redirect=False,  # Never send credentials to another URL.
                )
            except urllib3.exceptions.SSLError as error:
                advice = "Check the URL scheme, and pass a private CA certificate with --ca-file"
                raise _build_error(kibana, "failed the TLS handshake", str(error), advice) from None
            except urllib3.exceptions.HTTPError as error:
                cause = str(error.__cause__ or error)
                advice = f"Start it, specify another with --url, {_MANUAL_IMPORT_HINT}"
                raise _build_error(kibana, "cannot be reached", cause, advice) from None
            if not is_transient_status(response.status):  # Kibana returns 503 during startup.
                break
    return response.status, response.data


def _build_status_error(kibana: ServerUrl, status: int, body: bytes) -> RmirError:
    if status == 401:
        advice = (
            "The store's credentials are sent only to the store's host. For another host, set "
            "RMIR_OTHER_API_KEY, or RMIR_OTHER_USER and RMIR_OTHER_PASSWORD"
        )
        return _build_error(kibana, "requires a valid password or API key", "", advice)
    if status == 403:
        advice = "Use credentials with the Kibana privilege Saved Objects Management"
    elif is_transient_status(status):
        advice = "Wait until it is ready, and run the command again"
    else:
        advice = f"Check that --url is Kibana's URL, including any base path, {_MANUAL_IMPORT_HINT}"
    error_response = _decode_response(body, _ErrorResponse)
    detail = error_response.message if error_response else ""
    return _build_error(kibana, f"responded with status {status}", detail, advice)


def _decode_response[T](body: bytes, response_type: type[T]) -> T | None:
    try:
        return msgspec.json.decode(body, type=response_type)
    except msgspec.DecodeError, UnicodeDecodeError:
        return None


def _build_error(kibana: ServerUrl, problem: str, detail: str, advice: str) -> RmirError:
    safe_detail = " ".join(kibana.redact_secrets(detail).split())[:300]
    return RmirError(
        f"Kibana at {kibana} {problem}{f' ({safe_detail})' if safe_detail else ''}. {advice}."
    )
