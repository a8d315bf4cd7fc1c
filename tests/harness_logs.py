"""Small logs in the layouts that the harnesses write."""

import io
import json

from riskcert.readers.formats.streams import zipfile

STAMP = "2026-01-02T03-04-05.678"


def lm_eval_rows(values, filters=("none",), **more):
    return [
        {"doc_id": at, "doc": {"topic": f"t{at % 2}"}, "filtered_resps": ["x"], "filter": name}
        | {"metrics": ["acc"], "doc_hash": f"h{at}", "acc": value, **more}
        for name in filters
        for at, value in enumerate(values)
    ]


def lm_eval_results(model, task, size, figure):
    return {
        "results": {task: {"acc,none": figure}},
        "n-samples": {task: {"original": size, "effective": size}},
        "higher_is_better": {task: {"acc": True}},
        "model_name": model,
    }


def inspect_log(values, *, model="m", planned=None):
    """`values` has a list of epochs for each id; None is a crash."""
    samples = [
        {"id": at, "epoch": epoch, "metadata": {"topic": at % 2}}
        | ({"error": "crash"} if value is None else {"scores": {"match": {"value": value}}})
        for at, epochs in enumerate(values)
        for epoch, value in enumerate(epochs, 1)
    ]
    dataset = {"sample_ids": list(range(planned or len(values)))}
    spec = {
        "task": "quiz",
        "model": model,
        "dataset": dataset,
        "config": {"epochs": len(values[0])},
    }
    return {"status": "success", "eval": spec, "samples": samples}


def inspect_archive(log, compression=zipfile.ZIP_DEFLATED, *, finished=True):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for sample in log["samples"]:
            archive.writestr(
                f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample)
            )
        if finished:
            archive.writestr("summaries.json", json.dumps(log["samples"]))
        header = {"status": "success", "eval": log["eval"]} if finished else {"eval": log["eval"]}
        archive.writestr("header.json" if finished else "_journal/start.json", json.dumps(header))
    return buffer.getvalue()


def promptfoo_rows(passes, repeats=1):
    return [
        {"testIdx": at * repeats + repeat, "promptIdx": 0, "provider": {"id": "p"}}
        | {"prompt": {"label": "ask"}, "testCase": {"vars": {"q": at}}, "success": bool(passed)}
        | {"score": 1 if passed else 0.5, "error": None if passed else "no"}
        | {"failureReason": {True: 0, False: 1, None: 2}[passed]}
        for at, passed in enumerate(passes)
        for repeat in range(repeats)
    ]


def swebench_report(**lists):
    total = sum(map(len, lists.values()))
    return {"total_instances": total, "resolved_instances": len(lists["resolved_ids"]), **lists}
