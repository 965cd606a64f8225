"""Takes data directories through several streams' front ends, in as few passes over the audio as they allow."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from jfakit.files.datadir import DataDir
from jfakit.files.tables import Table
from jfakit.pipeline.extractors import Extractor
from jfakit.pipeline.extractors.front_end import Hearing
from jfakit.runner.job import Job
from jfakit.runner.recordings import AudioPass
from jfakit.runner.shards import ShardWriter


@dataclass(frozen=True)
class StreamWork:
    """What one call of a step does with each utterance."""

    job: Job
    data: DataDir
    front_end: Extractor
    write: Callable[[str, Hearing, ShardWriter], None]


def run_streams(works: Sequence[StreamWork], label: str) -> list[dict[str, Table]]:
    """The tables that each work wrote."""
    by_audio = defaultdict(list)
    found: dict[int, dict[str, Table]] = {}
    for place, work in enumerate(works):
        by_audio[work.data.path, work.job.settings.data, work.front_end.sample_rate].append(place)
    for (*_, rate), places in by_audio.items():
        alike = [works[place] for place in places]
        shared = AudioPass(rate, partial(Hearing, [each.front_end for each in alike]), [each.write for each in alike])
        found.update(zip(places, shared.run([each.job for each in alike], alike[0].data, label), strict=True))
    return [found[place] for place in range(len(works))]
