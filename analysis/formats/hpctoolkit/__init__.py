"""HPCToolkit's database, version 4. docs/hpctoolkit.md says how its model and ours map to each other."""
