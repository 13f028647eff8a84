"""The MLflow model: raw text in; the columns of `docstrata predict` out.

MLflow copies this file and runs it, so it is not imported by the library.
"""

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd


class ServedClassifier(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        from docstrata.api.classifier import Classifier

        self.classifier = Classifier.load(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        # MLflow turns a plain list into a column named 0.
        texts = model_input.get("text", model_input.get(0))
        if texts is None:
            raise mlflow.MlflowException.invalid_parameter_value("Give a list of texts, or a column `text`.")
        return self.classifier.predict_table(texts).to_pandas()


mlflow.models.set_model(ServedClassifier())
