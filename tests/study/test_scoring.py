import pytest

from speechmotor.schemas.errors import InputError


@pytest.fixture
def sheet(study, wav, tmp_path):
    for seed, (subject, session) in enumerate([("A", "v1"), ("A", "v2"), ("B", "v1")]):
        study.ingest_audio(wav(f"{seed}.wav", seed), subject=subject, session=session, task="vowel")

    def ingest(text, **options):
        (tmp_path / "scores.csv").write_text(text)
        return study.ingest_scores(tmp_path / "scores.csv", **options)

    return ingest


def test_what_does_not_match_is_listed(sheet, study):
    result = sheet("subject,session,grade\nA,v1,0\nB,v1,2\nC,v1,3\n")
    assert (len(result.unmatched), result.unscored) == (1, ("A/v2",))
    assert study.scores()["grade"].fillna(-1).tolist() == [0, -1, 2]


def test_a_score_is_overwritten_only_on_request(sheet, study):
    sheet("subject,grade\nA,1\nB,2\n")
    result = sheet("subject,grade\nA,1\nB,3\n")
    assert (result.unchanged, len(result.refused)) == (1, 1)
    assert sheet("subject,grade\nB,3\n", replace=True, dry_run=True).replaced == 1
    assert study.scores()["grade"].tolist() == [1, 1, 2]
    sheet("subject,grade\nB,3\n", replace=True)
    assert study.scores()["grade"].tolist() == [1, 1, 3]


def test_a_subjects_score_and_a_sessions_do_not_hide_each_other(sheet, study):
    sheet("subject,grade\nA,1\n")
    assert sheet("subject,session,grade\nA,v2,2\n").refused
    sheet("subject,session,grade\nA,v2,2\n", replace=True)
    assert study.scores()["grade"].tolist()[:2] == [1, 2]
    assert not sheet("subject,session,grade\nA,v2,2\n").refused
    assert sheet("subject,grade\nA,3\n").refused
    sheet("subject,grade\nA,3\n", replace=True)
    assert study.scores()["grade"].tolist()[:2] == [3, 3]


def test_scores_may_come_before_the_recordings(study, wav, tmp_path):
    (tmp_path / "scores.csv").write_text("subject,intelligibility,speaking_rate\nA,80,150\n")
    study.ingest_scores(tmp_path / "scores.csv")
    study.ingest_audio(wav("a.wav"), subject="A", task="vowel")
    assert study.scores()["intelligible_rate"].tolist() == [120]


def test_a_target_that_cannot_serve_is_explained(sheet, study):
    sheet("subject,session,grade,note\nA,v1,1,x\nA,v2,1,y\nB,v1,2,z\n")
    for target, message in (
        ("updrs", "columns are grade, note"),
        ("note", "two different words"),
        ("Grade", "subjects"),
    ):
        with pytest.raises(InputError, match=message):
            study.evaluate(target, recipe="als")
