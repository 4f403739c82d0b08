"""Where shots begin and end: detected cuts, edit lists, and the list of shots that people edit."""
