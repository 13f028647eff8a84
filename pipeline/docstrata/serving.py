"""The MLflow model: raw text in; label, confidence and each class's probability out.

MLflow copies this file and runs it, so it is not imported by the library.
"""

from pathlib import Path
from typing import Any

import mlflow


class ServedClassifier(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        from docstrata.classifier import Classifier

        self.classifier = Classifier.load(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: Any, params: Any = None) -> Any:
        return self.classifier.predict_table(model_input["text"]).to_pandas()


# MLflow would read the annotations as the schema of the input; the logged signature is that.
ServedClassifier.predict.__annotations__.clear()
mlflow.models.set_model(ServedClassifier())
