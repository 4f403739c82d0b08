"""`lsn-origin`, the default: a curve for the programme's origin, and LSN's bright branch at one working size."""
