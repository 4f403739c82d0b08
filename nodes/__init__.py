"""Each node, declared once: inputs, parameters with units, render."""
