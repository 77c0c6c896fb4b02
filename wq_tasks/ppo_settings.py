"""The learner's keys. Tasks own their defaults, which Isaac Lab's own trainer reads too."""

from wq_tasks.settings import Setting, scoped


def ppo_settings() -> dict[str, Setting]:
    keys = {
        "ppo.hidden": Setting((256, 128, 64), 1, 4096, structural=True),
        "ppo.activation": Setting("elu", structural=True, choices=("elu", "relu", "tanh")),
        "ppo.steps_per_env": Setting(24, 2, 1024, structural=True),
        "ppo.epochs": Setting(5, 1, 100, structural=True),
        "ppo.minibatches": Setting(4, 1, 256, structural=True),
        "ppo.normalize": Setting(False),
        # A normaliser that keeps learning moves the policy outside PPO's trust region. Once the
        # noise and the rate are small the learner cannot follow, and a good policy decays.
        "ppo.normalize_iterations": Setting(30, 1, 1e7),
        "ppo.init_std": Setting(1.0, 1e-3, 10),
        "ppo.learning_rate": Setting(1e-3, 1e-8, 1e3),
        "ppo.adaptive": Setting(True),
        "ppo.desired_kl": Setting(0.01, 1e-6, 10),
        "ppo.clip": Setting(0.2, 1e-3, 10),
        "ppo.entropy_weight": Setting(0.005, 0, 10),
        "ppo.anneal": Setting(0.0, 0, 1, opt_in=True),
        "ppo.critic_warmup": Setting(0, 0, 1e7, opt_in=True),
        "ppo.least_critic_rate": Setting(0.0, 0, 1, opt_in=True),
        "ppo.value_weight": Setting(1.0, 0, 100),
        "ppo.gamma": Setting(0.99, 0, 1),
        "ppo.lam": Setting(0.95, 0, 1),
        "ppo.max_grad_norm": Setting(1.0, 1e-6, 1e6),
    }
    return scoped("training", keys)
