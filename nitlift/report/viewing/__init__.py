"""What a viewer would see in an HDR frame that its source does not have. Nothing here knows the converter."""
