"""`lsn-lights`, the default: a curve for the programme's origin, and added light for the things that are lights."""
