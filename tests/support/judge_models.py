"""Downloads the local judge's models, so that no test's output depends on being the first user."""

from otel_agent_eval.judges.local import models
from otel_agent_eval.judges.local.bundle import load_bundle

if __name__ == "__main__":
    plain = [each for each in vars(models).values() if isinstance(each, models.Model)]
    for model in (*plain, *load_bundle().english.models, *load_bundle().multilingual.models):
        models.model_folder(model)
