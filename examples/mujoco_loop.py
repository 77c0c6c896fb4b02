"""A bundle drives a robot's own MJCF, with nothing else of wq-lab's.

python mujoco_loop.py BUNDLE MODEL.xml [FORWARD SIDEWAYS YAW]
"""

import sys
from pathlib import Path

import mujoco
import numpy as np

PHYSICS_DT_S = 0.001


class Robot:
    """The model on a floor, with a servo on each of the controller's joints."""

    def __init__(self, mjcf, controller):
        spec = mujoco.MjSpec.from_file(str(mjcf))
        spec.worldbody.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        for each in [*spec.keys, *spec.sensors, *spec.actuators]:
            if getattr(each, "name", "") not in controller.outputs[len(controller.joints) :]:
                spec.delete(each)
        for name in controller.joints:
            # Some models leave their motors' inertia to the trainer's configuration.
            spec.joint(name).armature = spec.joint(name).armature or 0.01
            servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.biastype, servo.forcerange = mujoco.mjtBias.mjBIAS_AFFINE, [-1, 1]
        spec.option.timestep = PHYSICS_DT_S
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self.model = model = spec.compile()
        self.data = mujoco.MjData(model)
        self._steps = round(controller.period_s / PHYSICS_DT_S)
        self._motors = [model.actuator(name).id for name in controller.outputs]
        self._angles = [model.joint(name).qposadr[0] for name in controller.joints]
        self._speeds = [model.joint(name).dofadr[0] for name in controller.joints]

    def place(self, pose):
        """Lower it, upright and in this pose, until it touches the floor."""
        self.data.qpos[:7] = 0, 0, 2, 1, 0, 0, 0
        self.data.qpos[self._angles] = pose
        floor = self.model.geom("ground").id
        while floor not in self.data.contact.geom:
            self.data.qpos[2] -= 0.002
            mujoco.mj_forward(self.model, self.data)

    def read(self):
        """What an IMU and encoders would, and the base's speed for a policy that wants it."""
        data = self.data
        rotation = np.zeros(9)
        mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
        return {
            "quat_wxyz": data.qpos[3:7],
            "ang_vel_b": data.qvel[3:6],
            "joint_pos": data.qpos[self._angles],
            "joint_vel": data.qvel[self._speeds],
            "term.base_lin_vel": data.qvel[:3] @ rotation.reshape(3, 3),
        }

    def send(self, command):
        """Run the servos on a command for one period."""
        model, servos = self.model, self._motors[: len(self._angles)]
        drives = [command.drive == "position", command.drive == "velocity"]
        gain = np.select(drives, [command.stiffness, command.damping], 1)
        self.data.ctrl[self._motors] = gain * command.target
        gains = np.transpose([command.stiffness, command.damping])
        model.actuator_biasprm[servos, 1:3] = -gains[: len(servos)]
        model.actuator_forcerange[servos] = np.outer(
            command.effort_limit_nm[: len(servos)], [-1, 1]
        )
        mujoco.mj_step(model, self.data, self._steps)


def walk(controller, robot, command, seconds=10):
    """Return the mean forward speed, sideways speed and yaw rate, after the first fifth."""
    speeds = []
    for _ in range(round(seconds / controller.period_s)):
        readings, now_s = robot.read() | {"command": command}, robot.data.time
        sent = controller.step(readings, now_s, now_s)
        if sent.stopped:
            raise RuntimeError(f"stopped at {now_s:.2f} s: {sent.stopped}")
        speeds.append([*readings["term.base_lin_vel"][:2], readings["ang_vel_b"][2]])
        robot.send(sent)
    return np.mean(speeds[len(speeds) // 5 :], 0)


if __name__ == "__main__":
    bundle, mjcf, *asked = sys.argv[1:]
    sys.path.insert(0, str(Path(bundle).resolve()))
    from wq_runtime import Controller

    controller = Controller(bundle)
    robot = Robot(mjcf, controller)
    robot.place(controller.default_pose)
    print(*walk(controller, robot, np.array(asked or [0.5, 0, 0], float)).round(2))
