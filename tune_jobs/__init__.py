"""The learner, trial packs and the Ray Tune driver."""
