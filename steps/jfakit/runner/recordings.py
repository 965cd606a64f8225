"""Runs a function on the audio of each utterance of a data directory, leaving out those that are unusable."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from jfakit.audio.read import Audio, read_scp_entry
from jfakit.errors import ChannelNotChosenError, DamagedAudioError, InputError, UnusableAudioError, some
from jfakit.files.checks import missing_files
from jfakit.files.datadir import AudioSpan, DataDir
from jfakit.files.tables import Table
from jfakit.runner.job import Job
from jfakit.runner.shards import ShardWriter, shard_spans, write_shards_of

Spans = list[tuple[str, AudioSpan]]
AudioWork = Callable[[str, Audio, int, ShardWriter], None]


@dataclass(frozen=True)
class AudioPass:
    """One pass over the audio that fills several outputs."""

    rate: int  # the audio is decoded at no more than this
    hear: Callable[[Audio, int], Any]  # takes an utterance's audio and channel, and gives what the works share
    works: Sequence[Callable[[str, Any, ShardWriter], None]]  # one for each output

    def on_shard(self, skip_damaged: bool, shard: list[Spans], *writers: ShardWriter) -> None:
        for utterances in shard:
            audio = None
            for utterance, span in utterances:
                with _unless_unusable(utterance, span, skip_damaged, writers):
                    audio = audio or read_scp_entry(span.source, self.rate)
                    heard = self.hear(audio.spanned(span, in_place=len(utterances) == 1), span.channel)
                    for work, writer in zip(self.works, writers, strict=True):
                        with _unless_unusable(utterance, span, skip_damaged, [writer]):
                            work(utterance, heard, writer)

    def run(self, jobs: Sequence[Job], data: DataDir, label: str) -> list[dict[str, Table]]:
        """Each file is decoded once."""
        data.need("wav.scp", "List each recording's audio file there.")
        for problem in missing_files(data.subset(data.utterances, ["wav.scp"])):
            raise InputError(problem)
        by_source: dict[str, Spans] = defaultdict(list)
        for utterance in data.utterances:
            span = data.audio(utterance, jobs[0].settings.data.channel)
            by_source[span.source].append((utterance, span))
        sources = list(by_source.values())
        found = write_shards_of(
            jobs,
            partial(self.on_shard, jobs[0].settings.data.skip_damaged),
            [sources[part] for part in shard_spans(len(sources))],
            label,
        )
        return [
            tables | {"skipped": _within_limit(job, data, tables.get("skipped", {})) | data["skipped"]}
            for job, tables in zip(jobs, found, strict=True)
        ]


@contextmanager
def _unless_unusable(
    utterance: str, span: AudioSpan, skip_damaged: bool, writers: Sequence[ShardWriter]
) -> Iterator[None]:
    try:
        yield
    except _LocatedError:
        raise
    except InputError as error:
        message = f"{span.where} ({span.source}): {error}"
        if not isinstance(error, UnusableAudioError) or (isinstance(error, DamagedAudioError) and not skip_damaged):
            hint = " Use reco2channel, or the setting data.channel." * isinstance(error, ChannelNotChosenError)
            raise _LocatedError(message + hint) from error
        for writer in writers:
            writer.tables["skipped"][utterance] = message


class _LocatedError(InputError):
    """Its message already names the recording."""


def _pair(audio: Audio, channel: int) -> tuple[Audio, int]:
    return audio, channel


def _on_pair(work: AudioWork, utterance: str, pair: tuple[Audio, int], writer: ShardWriter) -> None:
    work(utterance, *pair, writer)


def map_audio(job: Job, data: DataDir, work: AudioWork, rate: int, label: str) -> dict[str, Table]:
    """`work` gets an utterance's id, its audio at no more than `rate` and its channel."""
    return AudioPass(rate, _pair, [partial(_on_pair, work)]).run([job], data, label)[0]


def _keep[T](
    function: Callable[[Audio, int], T], utterance: str, audio: Audio, channel: int, writer: ShardWriter
) -> None:
    writer.tables["kept"][utterance] = function(audio, channel)


def collect_audio[T](
    job: Job, data: DataDir, function: Callable[[Audio, int], T], rate: int, label: str
) -> tuple[dict[str, T], Table]:
    """Like `map_audio`, for results that stay in memory: those by utterance, and why the others were skipped."""
    tables: dict[str, dict[str, Any]] = map_audio(job, data, partial(_keep, function), rate, label)
    return tables.get("kept", {}), tables["skipped"]


def _within_limit(job: Job, data: DataDir, skipped: Table) -> Table:
    share, count = job.settings.data.max_unusable, len(data.utterances)
    if len(skipped) == count or len(skipped) > (share and max(share * count, 1)):
        raise InputError(
            f"{next(iter(skipped.values()))} In all, {len(skipped)} of {count} recordings are unusable "
            f"({some(skipped)}); data.max_unusable allows {share:.0%}."
        )
    for reason in list(skipped.values())[:5]:
        job.say(f"skipped {reason}")
    if skipped:
        job.say(f"{len(skipped)} of {count} recordings were left out; {job.home / 'skipped'} lists them")
    return skipped
