"""Knowledge that evolves: feedback, conflicts, belief, calibration and health."""
