"""Runs an exported model where nitlift cannot be imported: run_alone.py MODEL CASES.npz RESULTS.npz.

It may run under an old Python. Case N is the array sdrN, with trimsN as a JSON object.
"""

import json
import sys

import numpy as np


def torchscript_runner(path):
    import torch

    def run(sdr, trims):
        module = torch.jit.load(path)
        for name, value in trims.items():
            setattr(module, name, value)
        with torch.no_grad(), torch.jit.optimized_execution(False):
            return module(torch.from_numpy(sdr)).numpy()

    return run


def onnx_runner(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    return lambda sdr, trims: session.run(["pq"], {"sdr": sdr, **{k: np.float32([v]) for k, v in trims.items()}})[0]


if __name__ == "__main__":
    sys.modules["nitlift"] = None
    model, cases, results = sys.argv[1:]
    run, cases = (onnx_runner if model.endswith(".onnx") else torchscript_runner)(model), np.load(cases)
    outputs = []
    for n in range(len(cases.files) // 2):
        outputs.append(run(cases[f"sdr{n}"], json.loads(str(cases[f"trims{n}"]))))
    np.savez(results, *outputs)
