"""Everything that talks to another process: a real control plane, a live cluster, a remote scheduler."""
