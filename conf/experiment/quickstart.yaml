# @package _global_
# Clone the expert from a camera, and test in a town and a weather that the policy has not seen.
hours: 14
expert_speed: 30
steps: 6000
