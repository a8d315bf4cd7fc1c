"""Tasks and mock models for real Inspect runs."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match

QUIET = {"ctl_server": False, "log_realtime": False}


def sums(count, *, in_tens=False, **settings):
    samples = [
        Sample(str(n), target=str(n + 1), metadata={"ten": n // 10} if in_tens else None)
        for n in range(count)
    ]
    return Task(samples, **{"scorer": match(), "name": "sums"} | settings)


def mock(is_right, name="model"):
    """A model that adds one to the numbers that `is_right`. It lists those it was `asked`."""
    asked = []

    def reply(messages, *_):
        asked.append(number := int(messages[-1].text.split()[-1]))
        output = ModelOutput.from_content(name, str(number + 1) if is_right(number) else "no idea")
        output.usage = ModelUsage()  # or Inspect would download a tokeniser to count them
        return output

    model = get_model(f"mockllm/{name}", custom_outputs=reply, memoize=False)
    model.asked = asked
    return model


def crashing(on):
    def is_right(number):
        if on(number):
            raise RuntimeError("the line is down")
        return True

    return is_right


def run_once(task, model, **settings):
    (log,) = eval(task, model, **QUIET | settings)
    return log
