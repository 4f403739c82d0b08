"""Runs an exported model where nitlift cannot be imported: run_alone.py MODEL CASES.npz RESULTS.npz.

It may run under an old Python. Case N is the array sdrN, with trimsN as white, peak, strength and saturation; those
that are NaN are left alone.
"""

import sys

import numpy as np

TRIMS = ("white", "peak", "strength", "saturation")


def torchscript_runner(path):
    import torch

    module = torch.jit.load(path)

    def run(sdr, trims):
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
        trims = {name: float(cases[f"trims{n}"][i]) for i, name in enumerate(TRIMS)}
        outputs.append(run(cases[f"sdr{n}"], {name: value for name, value in trims.items() if not np.isnan(value)}))
    np.savez(results, *outputs)
