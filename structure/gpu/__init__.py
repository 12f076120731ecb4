"""The structure of NVIDIA and AMD GPU binaries. docs/gpu-binaries.md describes the formats and the method."""
