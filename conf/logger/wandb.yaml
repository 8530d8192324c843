name: wandb
project: null  # else that of the run that is evaluated, WANDB_PROJECT, or drive_il
entity: null
group: null  # else that of the run that is evaluated, the sweep's name, or the folder's
mode: null  # online or offline; else WANDB_MODE, or online
