"""Session compensation in the feature and the model domain (thesis 3.4 to 3.6). Offsets are from m, whitened."""

from jfakit.devices import Array
from jfakit.factor.factor_model import FactorModel, Inference
from jfakit.gmm.mixture import Gmm
from jfakit.gmm.stats import SpeakerBatch, Stats
from jfakit.gmm.training import Batches


def _total(batch: SpeakerBatch) -> Stats:
    return Stats(batch.stats.counts.sum(axis=0, keepdims=True), batch.stats.first.sum(axis=0, keepdims=True))


def condition_session(model: FactorModel, recordings: Batches[SpeakerBatch]) -> Array:
    """One session model Ux (CD,) for a whole recording condition (3.4.2)."""
    total = model.centred(recordings.total(_total))
    return Inference(model).session_offsets(Stats(total.counts.astype("float32"), total.first.astype("float32")))[0]


def compensate_frames(frames: Array, session: Array, ubm: Gmm, model: FactorModel) -> Array:
    """Eq. 3.8: take the session offset Ux (CD,) out of each frame, weighted by the frame's posteriors."""
    shifts = (session * model.scale).reshape(ubm.means.shape) * ubm.variances**0.5
    return frames - ubm.expected(frames, shifts.astype("float32"))


def joined_model(true_speaker: Array, own_session: Array, other_session: Array | float, other_share: float) -> Array:
    """Eq. 3.16. A share of 0 is the speaker model (eq. 3.5), and 1 the substitution model (eq. 3.13)."""
    return true_speaker + (1 - other_share) * own_session + other_share * other_session
