"""`nitlift models export`: the conversion of one picture as TorchScript or ONNX, for hosts without nitlift."""
