from docstrata.api import bulk


def test_predictions_on_several_cores_are_those_of_one(reviews_csv, model_folder, cli, monkeypatch):
    arguments = "predict", model_folder, reviews_csv, "--keep", "sentiment"
    expected = cli(*arguments).out
    monkeypatch.setenv("DOCSTRATA_WORKERS", "2")
    monkeypatch.setattr(bulk, "CHARACTERS_ALONE", 0)
    monkeypatch.setattr("docstrata.api.classifier.tokenize", None)  # so that only a worker can predict
    assert cli(*arguments).out == expected and expected.count("\n") == 201
