"""The Simulator protocol, its back ends and the rollout."""
