"""The corpus that a run reports on is the one that it was given."""

import shutil

import pytest

from helpers import copy_tables, custom, remade, speech
from jfakit.audio.channels import write_audio


def replace_first_source(folder, change):
    first, *others = (folder / "wav.scp").read_text().splitlines()
    name, source = first.split(maxsplit=1)
    (folder / "wav.scp").write_text("\n".join([f"{name} {change(source)}", *others]) + "\n")
    return source


def test_a_corpus_in_the_place_of_its_own_copy_is_refused(corpus, tmp_path):
    own = copy_tables(corpus, tmp_path / "data")
    assert "Give another --work" in custom(own, tmp_path, fails=True) and not (own / "train/.stage").exists()


def test_devs_figures_are_named_and_a_removed_dev_stays_away(corpus, tmp_path):
    own = copy_tables(corpus, tmp_path / "corpus")
    shutil.copytree(own / "eval", own / "dev")
    labelled = (own / "eval/trials").read_text()
    (own / "eval/trials").write_text("".join(line.rsplit(maxsplit=1)[0] + "\n" for line in labelled.splitlines()))
    assert "These figures are for dev" in custom(own, tmp_path)
    shutil.rmtree(own / "dev")
    assert "has no labels" in custom(own, tmp_path, fails=True)
    (own / "eval/trials").write_text(labelled)
    custom(own, tmp_path, "--stop-stage", 8)
    output = custom("", tmp_path, "--stage", 9)
    assert remade(output)[0] == "fuse_scores" and "for dev" not in output and not (tmp_path / "exp/scores/dev").exists()


@pytest.mark.parametrize(
    "pipe", ["cat $AUDIO/a.wav |", "cd {0} && cat a.wav |", "dd status=none if={0}/a.wav |", "sh {0}/get a |"]
)
def test_changed_audio_behind_a_pipe_is_a_change(pipe, corpus, tmp_path):
    own = copy_tables(corpus, tmp_path / "corpus")
    (tmp_path / "get").write_text(f"cat {tmp_path}/$1.wav\n")
    replace_first_source(own / "eval/test", lambda _: pipe.format(tmp_path))

    def features_remade():
        return remade(custom(own, tmp_path, "--stop-stage", 3, env={"AUDIO": str(tmp_path)})).count("make_feats")

    write_audio(tmp_path / "a.wav", speech(5, 0), 8000)
    assert (features_remade(), features_remade()) == (3, 0)
    write_audio(tmp_path / "a.wav", speech(5, 1), 8000)
    assert features_remade() == 1


def test_dropping_deletes_nothing_and_leaves_the_users_own_dev(corpus, tmp_path):
    (tmp_path / "data/dev").mkdir(parents=True)
    (tmp_path / "data/dev/utt2spk").write_text("mine\n")
    custom(corpus, tmp_path, "--stop-stage", 8)
    for text in ("first", "second"):
        (tmp_path / "exp/scores/eval/lfa.txt").write_text(text)
        custom(corpus, tmp_path, "--systems", "map", "--stop-stage", 1)
    kept = sorted(file.read_text() for file in (tmp_path / "exp/scores/eval/.dropped").rglob("lfa.txt"))
    assert kept == ["first", "second"] and (tmp_path / "data/dev/utt2spk").read_text() == "mine\n"


@pytest.mark.parametrize("way", ["symlink_to", "hardlink_to", "copy"])
def test_training_audio_under_another_name_is_refused(way, corpus, tmp_path):
    own, other_name = copy_tables(corpus, tmp_path / "corpus"), tmp_path / "other.wav"
    trained = replace_first_source(own / "train", str)
    shutil.copy(trained, other_name) if way == "copy" else getattr(other_name, way)(trained)
    replace_first_source(own / "eval/test", lambda _: other_name)
    assert "Keep it in only one" in custom(own, tmp_path, fails=True)


def test_features_beside_audio_are_not_ignored_in_silence(corpus, finished, tmp_path):
    own = copy_tables(corpus, tmp_path / "corpus")
    shutil.copy(finished / "exp/main/feats/train/feats.scp", own / "train")
    assert "feats.scp of" in custom(own, tmp_path, "--stop-stage", 1)
