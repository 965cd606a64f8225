"""Tables, lists and configs as people save them: the clean file's result, or a message that names the cause."""

import csv
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ids, written
from jfakit.config.reading import Config
from jfakit.errors import InputError
from jfakit.files import trials as trial_files
from jfakit.files.datadir import DataDir
from jfakit.files.tables import FORMS, read_table
from jfakit.files.text import write_csv
from jfakit.files.trial_list import Trials
from jfakit.files.trials import read_scores, read_trials, scores_for, write_scores, write_trials

SAVED_AS = {
    "clean": lambda text, header: text,
    "crlf": lambda text, header: text.replace("\n", "\r\n"),
    "cr": lambda text, header: text.replace("\n", "\r"),
    "bom": lambda text, header: "\ufeff" + text,
    "tabs": lambda text, header: text.replace(" ", "\t"),
    "padded": lambda text, header: "  " + text.replace(" ", "   ").replace("\n", " \n"),
    "blank lines": lambda text, header: "\n" + text.replace("\n", "\n\n"),
    "no last newline": lambda text, header: text.rstrip(),
    "header": lambda text, header: f"{header}\n{text}",
    "title and header": lambda text, header: f"Exported from the laboratory's list, 2026\n\n{header}\n{text}",
    "comment": lambda text, header: f"# made by hand on Monday\n{text}",
    "semicolons": lambda text, header: f"{header}\n{text}\n;;\n".replace(" ", ";"),
    "commas": lambda text, header: text.replace(" ", ", "),
    "quoted": lambda text, header: "".join('"' + line.replace(" ", '","') + '"\n' for line in text.splitlines()),
    "repeated line": lambda text, header: text + text.splitlines()[0],
}
saved = pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
PAIRS = [("007", "NA"), ("Zoë", "7"), ("null", "1e3")]


@saved
def test_trials_and_scores(tmp_path, change):
    trials = read_trials(
        written(tmp_path, change("007 NA target\nZoë 7 NonTarget\nnull 1e3 TARGET\n", "Enroll Test Label"))
    )
    assert (trials.pairs(), trials.target.tolist()) == (PAIRS, [True, False, True])
    scored, values = read_scores(
        written(tmp_path, change("007 NA 1.5\nZoë 7 -2\nnull 1e3 3E-1\n", "model_id test_id LLR"))
    )
    assert (scored.pairs(), values.tolist()) == (PAIRS, [1.5, -2, 0.3])


@saved
@pytest.mark.parametrize(
    ("name", "text", "header", "expected"),
    [
        ("utt2spk", "007 NA\nZoë 7\nnull 1e3\n", "utterance speaker", dict(PAIRS)),
        ("spk2gender", "007 M\nZoë female\nNA f\n", "Speaker Sex", {"007": "m", "Zoë": "f", "NA": "f"}),
        ("utt2cond", "a GSM\nb gsm\nc room\n", "utt condition", {"a": "gsm", "b": "gsm", "c": "room"}),
        (
            "wav.scp",
            "a /x/é.wav\nb /x/b.wav\nc /c.flac\n",
            "id path",
            {"a": "/x/é.wav", "b": "/x/b.wav", "c": "/c.flac"},
        ),
        (
            "segments",
            "a r 0 1.5\nb r 2 3\nc q 0 1\n",
            "utt reco start end",
            {"a": "r 0 1.5", "b": "r 2 3", "c": "q 0 1"},
        ),
    ],
)
def test_tables(tmp_path, change, name, text, header, expected):
    assert read_table(written(tmp_path, change(text, header)), name)[0] == expected


def test_voxceleb_lists_decimal_commas_and_paths_with_spaces(tmp_path):
    trials = read_trials(written(tmp_path, "1 id1/a/1.wav id1/b/2.wav\n0 id1/a/1.wav id2/c/3.wav\n"))
    assert (trials.pairs()[1], trials.target.tolist()) == (("id1/a/1.wav", "id2/c/3.wav"), [True, False])
    assert read_trials(written(tmp_path, "1 a target\n0 b nontarget\n")).pairs() == [("1", "a"), ("0", "b")]
    assert read_trials(written(tmp_path, "label,test,enroll\n1,t,e\n")).pairs() == [("e", "t")]
    assert read_scores(written(tmp_path, "a;b;1,5\na;c;-0,25\n"))[1].tolist() == [1.5, -0.25]
    (tmp_path / "my audio").mkdir()
    audio = written(tmp_path, "", "my audio/a  b.wav")
    table = read_table(written(tmp_path, f'a {audio}\nb "{audio}"\nc my audio/a  b.wav\n'), "wav.scp")[0]
    assert set(table.values()) == {str(audio)}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_trials, "a b target\na c maybe\n", r"file:2: 'maybe' must be target or nontarget"),
        (read_trials, "a b target\n\na c\n", r"file:3: expected"),
        (read_trials, "a b target\na b nontarget\n", r"file:2: .* another value on line 1"),
        (read_trials, "\n\n", "is empty"),
        (read_trials, "a b target\n".encode("utf-16"), "UTF-8"),
        (read_trials, "é b target\n".encode("latin-1"), "UTF-8"),
        (read_scores, "a b 1\na c nan\n", r"file:2: 'nan' must be a finite number"),
        (read_scores, "a b 1,5\n", r"file:1: '1,5' must be a finite number"),
        (lambda path: read_trials(path).labels(), "a b target\n", "no nontarget trials"),
        (lambda path: read_table(path, "utt2spk"), "a s\nb s t\n", r"file:2: expected 'utterance speaker'"),
        (lambda path: read_table(path, "segments"), "a r 2 1\n", r"file:1: .* start < end"),
        (lambda path: read_table(path, "feats.scp"), "a touch x |\n", "only wav.scp may hold commands"),
        (
            lambda path: Config([path]).settings(),
            "[ubm]\ngausians = 8\n",
            "ubm.gausians is not a setting. Did you mean gaussians",
        ),
        (lambda path: Config([path]).settings(), "[ubm]\ngaussians = 1e9\n", "whole number"),
        (lambda path: Config([path]).settings(), "[ubm]\ngaussians = 100000\n", "between 1 and 8192"),
        (lambda path: Config([path]).settings(), "[lfa]\nrelevance = 1,5\n", "line 2"),
        (lambda path: Config([path]).settings("x"), '[system.x]\nstream = "../.."\n', "cannot name a system or stream"),
    ],
)
def test_bad_files_get_a_message(tmp_path, read, text, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, text))


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "utt2spk").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(InputError, match="over the limit"):
        DataDir.read(tmp_path)


def test_configs_layer_and_forgive_case(tmp_path):
    first = written(
        tmp_path,
        "\ufeff[UBM]\r\nGaussians = 8\r\n[stream.s.ubm]\r\ngaussians = 4\r\n[system.X]\r\nstream = "
        "'s'\r\nnorm.method = 'ZT'",
    )
    assert (Config([first]).settings().ubm.gaussians, Config([first]).settings("X").ubm.gaussians) == (8, 4)
    assert Config([first]).settings("X").norm.method == "zt"
    assert Config([first], ["ubm.gaussians=2", "norm.method=s"]).settings("X").ubm.gaussians == 2


@given(
    st.dictionaries(
        st.tuples(ids, ids), st.tuples(st.booleans(), st.floats(-1e6, 1e6, width=16 * 2)), min_size=1, max_size=8
    ),
    st.randoms(),
)
def test_lists_round_trip_and_join_in_any_order(tmp_path, rows, rng):
    pairs, shuffled = list(rows), random.Random(rng.random()).sample(list(rows), len(rows))
    write_trials(tmp_path / "trials", Trials.of(pairs, [rows[pair][0] for pair in pairs]))
    write_scores(tmp_path / "scores", Trials.of(shuffled), np.array([rows[pair][1] for pair in shuffled]))
    trials = read_trials(tmp_path / "trials")
    assert trials.pairs() == pairs and trials.target.tolist() == [rows[pair][0] for pair in pairs]
    np.testing.assert_allclose(scores_for(trials, tmp_path / "scores"), [rows[pair][1] for pair in pairs], rtol=1e-7)


def test_whole_scores_are_told_from_ids_that_are_numbers(tmp_path):
    assert read_scores(written(tmp_path, "é 7 2\n5 7 3\n"))[1].tolist() == [2, 3]
    write_scores(tmp_path / "scores", Trials.of([("0.5", "7"), ("1.5", "7")]), np.array([2.0, 3.0]))
    assert read_scores(tmp_path / "scores")[1].tolist() == [2, 3]


@given(st.one_of(st.binary(max_size=60), st.text('ab1 .;,"#|[]=:\t\r\n-~', max_size=60).map(str.encode)))
def test_no_text_makes_a_parser_crash(tmp_path, data):
    path, outcomes = written(tmp_path, data), []
    for read in (
        read_trials,
        read_scores,
        lambda path: Config([path]).settings(),
        *(lambda path, n=name: read_table(path, n) for name in FORMS),
    ):
        try:
            outcomes.append(read(path) is not None)
        except InputError as error:
            outcomes.append(str(path) in str(error))
    assert all(outcomes)


def test_a_trial_without_a_score_is_never_dropped(tmp_path):
    trials = read_trials(written(tmp_path, "a b target\na c nontarget\n", "trials"))
    with pytest.raises(InputError, match=r"trials:2: trial 'a c' has no score .* \(1 of 2"):
        scores_for(trials, written(tmp_path, "a b 1\nx c 2\n"))


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "out.csv", [{"condition": "=1+1", "other": 'a,"b"', "score": -1.5}])
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1] == ["'=1+1", 'a,"b"', "-1.5"]


def test_a_line_that_could_be_data_is_kept_or_named(tmp_path):
    def table(name, text):
        return read_table(written(tmp_path, text), name, resolve_paths=False)[0]

    assert table("wav.scp", "a a.wav\ntest test.wav\n") == {"a": "a.wav", "test": "test.wav"}
    assert table("utt2spk", f"{'#' * 30} word\n# redo\nu1 s1\n") == {"u1": "s1"}
    assert table("utt2spk", "Speaker list\nutt;spk\nu1;s1\nu2;s1\n") == {"u1": "s1", "u2": "s1"}
    assert table("utt2spk", "#1 s\n#2 s\n") == {"#1": "s", "#2": "s"}
    assert table("utt2cond", "u1,fixed line\nu2,gsm\n") == {"u1": "fixed_line", "u2": "gsm"}
    assert read_trials(written(tmp_path, "My trials\nenroll test label\na b target\n")).pairs() == [("a", "b")]
    assert len(read_trials(written(tmp_path, "model test target\nmodel other nontarget\n"))) == 2
    for name, text, message in (
        ("utt2spk", "Speaker list\nutt spk\nu1 s1\n", ":1: 'Speaker list' could be a row"),
        ("utt2spk", "u1 s1\n#u2 s1\n", ":2: '#u2 s1' could be a row or a comment"),
        ("utt2sess", "u1 day1 10:02\nu2 day1\n", ":1: expected 'utterance session'"),
        ("utt2spk", 'u1,s1\nu2,"s1\nu3,s2\nu4,s2\n', ":2: .*quote"),
    ):
        with pytest.raises(InputError, match=message):
            table(name, text)
    with pytest.raises(InputError, match=":1: 'tagret' must be target"):
        read_trials(written(tmp_path, "ann x tagret\nbob y nontarget\n"))


WORDS = st.sampled_from(["test", "id", "speaker", "model", "file", "a.wav", "#", "#x", "1", "0", "target", "a,b", "é"])


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5), st.sampled_from([" ", "\t"]))
def test_no_row_of_a_table_is_lost_in_silence(tmp_path, rows, blank):
    """Only comments, and one line of headings at the top, may go."""
    rows = [row for row in rows if row[0] != "#"]
    try:
        table = read_table(written(tmp_path, "".join(blank.join(row) + "\n" for row in rows)), "utt2spk")[0]
    except InputError:
        return
    lost = {row for row in rows if table.get(row[0]) != row[1]}
    assert lost <= set(rows[:1]) and all({"id", "speaker", "file"} >= set(row) for row in lost)


SIX = [("m1", "t1", 2.5, 1), ("m1", "t2", -1.5, 0), ("m2", "t1", -2.0, 0), ("m2", "t2", 1.0, 1), ("m1", "t3", 1.5, 0)]


def in_layout(folder, form, headings=""):
    rows = (form.format(e=e, t=t, s=s, n=n, w=("nontarget", "target")[n], log10=s / np.log(10)) for e, t, s, n in SIX)
    return written(folder, "\n".join([headings] * bool(headings) + list(rows)) + "\n")


@pytest.mark.parametrize(
    ("form", "headings"),
    [
        ("{e} {t} {s} {w}", ""),
        ("{e} {t} {s} {w} 11.2 9.8 0.31", ""),
        ("{e} {t} {n} {s}", ""),
        ("{s} {e} {t}", ""),
        ("{n} {e} {t} {s}", ""),
        ("{e}\t{t}\ta\t{s}", "modelid\tsegmentid\tside\tLLR"),
        ("{e} {t} {s}", "Sprecher Probe Wert"),
        ("7,{t},{e},{log10},a remark", "fold,Questioned,Known,log10_LR,Notes"),
    ],
)
def test_other_tools_scores(tmp_path, form, headings):
    trials = Trials.of([row[:2] for row in SIX])
    np.testing.assert_allclose(scores_for(trials, in_layout(tmp_path, form, headings)), [row[2] for row in SIX])


@pytest.mark.parametrize(
    ("form", "headings"),
    [
        ("{e} {t} {s} {w}", ""),
        ("{e} {t} {w} female", ""),
        ("{e}\t{t}\ta\t{w}", "modelid\tsegment\tside\ttargettype"),
        ("{e}\t{t}\t{w}\t\tpstn call\t1", "modelid\tsegmentid\ttargettype\tgender\tsource_type\tnum_enroll_segs"),
        ("{n} {e} {t}", "Gleich Erste Zweite"),
        ("{e},{t},{n}", "enroll,test,target"),
    ],
)
def test_other_tools_keys(tmp_path, form, headings):
    trials = read_trials(in_layout(tmp_path, form, headings))
    assert (trials.pairs(), trials.target.tolist()) == ([row[:2] for row in SIX], [row[3] for row in SIX])


def test_lirs_own_file_is_both_the_key_and_the_scores(tmp_path):
    from lir.data.models import LLRData
    from lir.transform import Identity
    from lir.transform.pipeline import LoggingPipeline

    llrs, labels = (np.array([row[place] for row in SIX]) for place in (2, 3))
    data = LLRData(features=llrs[:, None] / np.log(10), labels=labels)
    LoggingPipeline([("calibration", Identity())], file := tmp_path / "lir.csv").apply(data)
    trials = read_trials(file)
    assert trials.target.tolist() == labels.tolist() and scores_for(trials, file) == pytest.approx(llrs)


def test_ids_without_extensions_both_sides_of_a_call_and_unclear_columns(tmp_path):
    trials = read_trials(written(tmp_path, "1 a/1.wav a/2.wav\n0 a/1.wav b/1.wav\n", "trials"))
    assert scores_for(trials, written(tmp_path, "a/1 b/1 0 -0.5\na/1 a/2 1 0.5\n")).tolist() == [0.5, -0.5]
    key = read_trials(written(tmp_path, "modelid\tsegment\tside\ttargettype\nm\tt\ta\ttarget\nm\tt\tb\tnontarget\n"))
    assert key.pairs() == [("m", "t_a"), ("m", "t_b")]
    assert read_trials(written(tmp_path, '"enroll" "test" "label"\n"a" "b" "target"\n')).pairs() == [("a", "b")]
    for read, heading in ((read_trials, "is_impostor"), (read_trials, "decision"), (read_scores, "LR")):
        with pytest.raises(InputError, match="would be misread"):
            read(written(tmp_path, f"enroll,test,{heading}\na,b,1\nc,d,0\n"))
    for text in ("a b 0.5 0.7\n", "a b 1 0\n", "enroll test plda cosine_score lfa_score\na b 1 2 3\n"):
        with pytest.raises(InputError, match=r"not clear|could be"):
            read_scores(written(tmp_path, text))


@pytest.mark.parametrize(
    "odd", ["", "\n", "# a remark\n", "m1  t9 {}\n", "m1 t9\n", "m1 t9 nan\n", "m1 t9 0x1\n", "mé t9 {}\n"]
)
@pytest.mark.parametrize(
    ("heading", "row"),
    [("", "m{} t{} {}\n"), ("modelid\tsegmentid\tside\tlabel\n", "m{}\tt{}\tA\t{}\r\n"), ("", "m{},t{},{}\n")],
)
@pytest.mark.parametrize("wanted", ["label", "score"])
def test_a_long_list_is_read_as_a_short_one_is(tmp_path, monkeypatch, heading, row, odd, wanted):
    values = ["target", "NonTarget"] if wanted == "label" else ["-1.25", "3e-2"]
    lines = [row.format(n % 7, n // 7 + 10, values[n % 3 % 2]) for n in range(400)]
    lines.insert(300, odd.format(values[0]))
    (path := tmp_path / "list").write_bytes((heading.replace("label", wanted) + "".join(lines)).encode())

    def outcome():
        try:
            found, values = trial_files._read(path, wanted)
            return found.pairs(), found.line.tolist(), values.tolist()
        except InputError as error:
            return str(error)

    short, taken, original = outcome(), [], trial_files.plain_rows
    monkeypatch.setattr(trial_files, "plain_rows", lambda *given: taken.append(original(*given)) or taken[-1])
    monkeypatch.setattr(trial_files, "LONG_BYTES", 0)
    monkeypatch.setattr(trial_files, "CHUNK", 100)
    assert outcome() == short and any(taken)
