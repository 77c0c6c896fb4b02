"""Real Isaac Lab on the CPU: its own terms, its terrain, its trainer and the published policy."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch

import wq_lab
from tests.support import STILL_START, VELOCITY, configure, table
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Bumps, Pyramid, Ramp, Stairs

pytestmark = pytest.mark.isaac


def move_to(sim, state):
    for part, values in zip(sim.state, state, strict=True):
        part[...] = values
    sim.write(torch.ones(sim.num_envs, dtype=torch.bool))


@pytest.mark.parametrize(
    ("name", "sim"), [("WQ-Velocity-v0", "newton"), ("WQ-Balance-v0", "physx")]
)
def test_our_terms_equal_isaac_labs_mdp_functions(name, sim):
    from isaaclab.envs import ManagerBasedRLEnv

    from benchmarks import stock_task
    from wq_tasks.sims.isaac.simulator import IsaacSim

    task, envs = get_task(name), 6
    settings = task.resolve(task.nominal)
    on = [index for index, term in enumerate(task.rewards) if term.weight]
    stock_task.prepare_warp()
    cfg = stock_task.stock_env_cfg(task, settings, sim, "cpu", envs)
    # Both sides must see one unbroken trajectory, so falls are flagged here and never reset.
    with closing(ManagerBasedRLEnv(cfg)) as stock:
        ours = Env(task, IsaacSim(sim, task, Plane(), stock.sim, stock.scene), auto_reset=False)
        stock.reset()
        generator, falls = torch.Generator().manual_seed(0), 0
        configure(ours, {"reset.ang_vel_rad_s": 3, "noise.scale": 0})
        for _ in range(35):
            action = torch.randn(envs, 4, generator=generator)
            start = [part.clone() for part in ours.sim.state]
            result = ours.step(action)

            end = [part.clone() for part in ours.sim.state]

            # Isaac Lab now takes the same step from the same state, with its own managers.
            move_to(ours.sim, start)
            stock.action_manager.process_action(action)
            for _ in range(task.substeps):
                stock.action_manager.apply_action()
                # On PhysX, Isaac Lab's torque uses stale angles unless they have just been read.
                _ = stock.scene["robot"].data.joint_pos
                stock.scene.write_data_to_sim()
                stock.sim.step(render=False)
                stock.scene.update(task.physics_dt_s)
            stock.command_manager.get_command("velocity")[:] = ours.episode.command
            stock.termination_manager.compute()
            reward = stock.reward_manager.compute(task.control_dt_s)

            terms = stock.reward_manager._step_reward * task.control_dt_s
            assert torch.equal(stock.termination_manager.terminated, result.fell)
            torch.testing.assert_close(result.reward_terms[:, on], terms, rtol=0.01, atol=2e-5)
            torch.testing.assert_close(result.reward, reward, rtol=0.01, atol=1e-4)
            observed = stock.observation_manager.compute()["critic"]
            torch.testing.assert_close(result.critic_obs, observed, rtol=0.005, atol=0.005)
            move_to(ours.sim, end)
            falls += int(result.fell.sum())
    assert falls


@pytest.mark.parametrize("sim", ["physx", "newton"])
@pytest.mark.parametrize(
    "terrain", [Tiles((Bumps(0.03), Pyramid(0.1), Stairs(0.06, 2), Ramp(0.1))), Plane(0.1)]
)
def test_wheels_rest_where_the_terrain_description_says(sim, terrain):
    spots = np.array(
        [[0.3, -12], [1.2, -11], [2, -4], [0, -4], [0, 4], [1.28, 4], [2.5, 4], [1.5, 12]]
    )
    with closing(open_simulator(sim, VELOCITY, terrain, len(spots))) as simulator:
        env = configure(Env(VELOCITY, simulator, auto_reset=False), STILL_START)
        outline = VELOCITY.robot.tyre_outline_b
        under = [simulator.backend.array(spots[:, [axis]] + outline[:, axis]) for axis in (0, 1)]
        resting = (to_numpy(env.surface.height_m(*under)) - outline[:, 2]).max(axis=1)
        simulator.state.base_pos_w[...] = torch.tensor(np.c_[spots, resting + 0.01])
        simulator.write(torch.ones(len(spots), dtype=torch.bool))
        for _ in range(7):
            simulator.step()
        simulator.check_health()
        np.testing.assert_allclose(simulator.state.base_pos_w[:, 2], resting, atol=0.015)


@pytest.mark.parametrize(
    "terrain", [Tiles((Stairs(0.03),)), Tiles((Stairs(0.15),)), Tiles((Ramp(0.3),))]
)
def test_our_contact_kernel_meets_a_kerb_a_wall_and_a_ramp_as_mujoco_does(terrain):
    ends = []
    for sim in ("mujoco", "newton"):
        with closing(open_simulator(sim, VELOCITY, terrain, 4)) as simulator:
            start = {"reset": {**STILL_START["reset"], "yaw_deg": [-30, 30]}}
            env = configure(Env(VELOCITY, simulator, auto_reset=False), start)
            state = simulator.state
            state.base_pos_w[:, 0] = 0.85
            state.com_lin_vel_w[...] = env.view().rotation[:, :, 0]
            state.joint_vel[:, 2:] = simulator.targets[..., 2:] = 10
            simulator.write(simulator.backend.array(np.ones(4, bool)))
            for _ in range(18):
                simulator.step()
            ends.append(np.hstack([to_numpy(state.base_pos_w), to_numpy(state.base_quat_w)]))
    np.testing.assert_allclose(*ends, atol=0.02)


def test_a_full_contact_buffer_is_an_error(monkeypatch):
    from wq_tasks.sims.isaac import scene

    monkeypatch.setattr(scene, "room", lambda *_: (1, 8))
    with closing(open_simulator("newton", VELOCITY, Plane(), 2)) as simulator:
        configure(Env(VELOCITY, simulator), STILL_START)
        for _ in range(5):
            simulator.step()
        with pytest.raises(wq_lab.WqError, match="contact buffers overflowed"):
            simulator.check_health()


@pytest.mark.parametrize(("sim", "episodes"), [("physx", 8), ("newton", 2)])
def test_the_published_policy_cruises_as_in_the_reference(published, tmp_path, sim, episodes):
    policies = [published / "policies/velocity/policy.onnx"]
    if sim == "physx":
        policies.append(published / "policies/velocity_rough/policy.onnx")
    result = wq_lab.evaluate(
        policies, VELOCITY.name, "cruise", tmp_path, episodes=episodes, sim=sim, device="cpu"
    )
    (best,) = (each for each in result.ranking if each.policy_name == "velocity")
    assert best.survival == 1
    assert best.metrics["lin_vel_mae"] == pytest.approx(0.175, abs=0.02)
    assert best.metrics["yaw_rate_mae"] < 0.015
    assert set(table(tmp_path, "episodes").sim) == {sim}

    gap = result.engine_gap
    assert max(abs(policy.gap) for policy in gap.policies) < 0.02
    assert (gap.shared_solver, gap.kendall_tau) == (
        (None, 1) if sim == "physx" else ("MuJoCo", None)
    )
    with pytest.raises(wq_lab.WqError, match="sim"):
        wq_lab.rank([tmp_path, tmp_path / "mujoco"])


def test_isaac_labs_own_trainer_trains_a_task_and_we_judge_its_checkpoint(tmp_path):
    command = [sys.executable, "-m", "isaaclab", "train", "--rl_library", "rsl_rl"]
    options = ["--task", "WQ-Balance-v0", "--num_envs", "64", "--max_iterations", "3"]
    trained = subprocess.run(
        [*command, *options, "--device", "cpu", "physics=ovphysx", "agent.device=cpu"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert trained.returncode == 0, trained.stdout[-2000:] + trained.stderr[-3000:]
    assert "reward/wheel_speed" in trained.stdout
    (checkpoint,) = tmp_path.glob("logs/rsl_rl/WQ-Balance-v0/*/model_2.pt")
    result = wq_lab.evaluate(checkpoint, "WQ-Balance-v0", "cruise", tmp_path / "out", episodes=2)
    assert 0 < result.ranking[0].score < 1
