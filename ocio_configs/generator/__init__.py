"""Makes the configs in `ocio_configs/configs` from the library's curves, and adds the same spaces to others."""
