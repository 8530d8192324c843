"""Learn to drive by imitation."""
