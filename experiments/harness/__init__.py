"""What the experiments share: the runner, the checks, the planted settings and the style."""
