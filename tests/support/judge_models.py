"""Downloads the local judge's models, so that no test's output depends on being the first user."""

from otel_agent_eval.judges.local import models

if __name__ == "__main__":
    for model in vars(models).values():
        if isinstance(model, models.Model):
            models.model_folder(model)
