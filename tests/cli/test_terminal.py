"""Output on a terminal and in a pipe."""

import os
import signal
import subprocess
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import COMMAND, isolated_directory, run_cli, run_cli_process  # noqa: F401
from support.news import load_sample, write_jsonl

from rmir import SAMPLE
from rmir.cli.formatting.terminal import format_line

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX terminals and signals")

UNSAFE_TEXT = "[red]Otters[/x] :smile: \x1b]0;owned\x07\x1b[2J\x9b31m\u202e raid\r farm"


def find_control_characters(text):
    return {char for char in text if unicodedata.category(char) == "Cc" or char == "\u202e"} - {
        "\n"
    }


def get_display_width(text):
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


@pytest.mark.parametrize("args", ["events", "topics", "show e1", "show t1", "show a"])
def test_output_has_no_control_characters_and_parses_no_markup(args):
    fields = dict.fromkeys(["title", "text", "source", "url", UNSAFE_TEXT], UNSAFE_TEXT)
    run_cli("detect", write_jsonl("news.jsonl", [{"id": "a"} | fields]))
    table, as_json = run_cli(*args.split()), run_cli(*args.split(), "--json")
    assert "[red]Otters[/x] :smile:" in table.out
    assert not find_control_characters(table.out + as_json.out)


def test_json_output_preserves_control_characters():
    result = run_cli(
        "detect", write_jsonl("news.jsonl", [{"title": UNSAFE_TEXT + "\u2028\x85"}]), "--out", "-"
    )
    assert [row["title"] for row in result.rows] == [UNSAFE_TEXT + "\u2028\x85"]


def test_error_messages_have_no_control_characters():
    result = run_cli("detect", "\x1b[2J.jsonl")
    assert "[2J.jsonl" in result.err
    assert not find_control_characters(result.err)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\n\u202e台")))
def test_format_line_returns_one_sanitized_line_within_width(text):
    output = format_line(text, max_width=30)
    assert not find_control_characters(output.plain)
    assert len(output.plain.splitlines()) <= 1
    assert output.cell_len <= 30


@pytest.mark.parametrize("args", ["events --limit 0", "topics", "show e1", "show t2", "show long"])
def test_tables_fit_80_columns_in_both_languages(args):
    long_story = {"id": "long", "title": "台风登陆" * 60, "text": "x" * 300, "url": "u" * 300}
    run_cli("detect", write_jsonl("news.jsonl", [*load_sample(), long_story]))
    lines = run_cli(*args.split()).out.splitlines()
    assert len(lines) > 3
    assert max(map(get_display_width, lines)) <= 80
    assert lines == [text.rstrip() for text in lines]


@pytest.mark.parametrize("args", ["events", "topics", "show e1", "explain sample-02"])
def test_narrow_terminal_does_not_truncate_ids_or_words(args, monkeypatch):
    run_cli("detect", SAMPLE)
    monkeypatch.setenv("COLUMNS", "30")
    output = run_cli(*args.split()).out
    assert max(map(get_display_width, output.splitlines())) <= 30
    assert {"t1", "earthquake"} <= set(output.replace(",", " ").replace(":", " ").split())


@posix_only
@pytest.mark.parametrize(
    ("args", "closed_descriptor"), [("topics --limit 1", 2), ("info", 1), ("watch", 0)]
)
def test_command_succeeds_with_closed_standard_stream(args, closed_descriptor):
    run_cli("detect", SAMPLE)
    result = subprocess.run(
        [*COMMAND, *args.split()],
        capture_output=True,
        preexec_fn=lambda: os.close(closed_descriptor),
    )
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs an always full device")
def test_stdout_on_full_disk_exits_with_1():
    run_cli("detect", SAMPLE)
    with open("/dev/full", "wb") as full_device:  # noqa: PTH123
        result = subprocess.run(
            [*COMMAND, "info"], stdout=full_device, stderr=subprocess.PIPE, text=True
        )
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)


def test_table_prints_with_ascii_encoding():
    run_cli("detect", SAMPLE)
    result = run_cli_process("topics", PYTHONIOENCODING="ascii")
    assert result.status == 0
    assert "Velmora" in result.out


@pytest.mark.parametrize("args", ["events", "events --json", "export --out -"])
def test_broken_pipe_exits_with_1_and_no_message(args):
    run_cli("detect", SAMPLE)
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, *args.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


@posix_only
def test_sigint_exits_with_130_and_no_message():
    os.mkfifo("slow.jsonl")
    with subprocess.Popen(
        [*COMMAND, "detect", "slow.jsonl"],
        stderr=subprocess.PIPE,
        # A background test run ignores SIGINT, and the child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        fifo_writer = os.open("slow.jsonl", os.O_WRONLY)  # returns once the command is reading
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
        os.close(fifo_writer)
    assert (process.returncode, err) == (130, b"")


@posix_only
def test_progress_bar_is_drawn_only_on_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    master_fd, terminal_fd = os.openpty()
    terminal_output = b""
    with subprocess.Popen(
        [*COMMAND, "index", SAMPLE], stdout=subprocess.DEVNULL, stderr=terminal_fd
    ):
        os.close(terminal_fd)
        with suppress(OSError):  # Linux raises EIO once the child has exited
            while chunk := os.read(master_fd, 4096):
                terminal_output += chunk
    os.close(master_fd)
    assert b"Reading stories" in terminal_output
    assert run_cli_process("index", SAMPLE).err == ""
