<!-- The robot of dicycle_lab/dicycle.usda, for MuJoCo. Its hull hangs below the axle. -->
<mujoco model="dicycle">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0"/>
  </default>
  <worldbody>
    <body name="hull" pos="0 0 0.15">
      <freejoint/>
      <inertial pos="0 0 -0.07" mass="4" diaginertia="0.02 0.02 0.03"/>
      <geom type="box" size="0.06 0.06 0.03" pos="0 0 -0.06"/>
      <body name="left_wheel" pos="0 0.24 0">
        <joint name="left_wheel"/>
        <inertial pos="0 0 0" mass="0.5" diaginertia="0.005 0.005 0.005"/>
        <geom type="sphere" size="0.15"/>
      </body>
      <body name="right_wheel" pos="0 -0.24 0">
        <joint name="right_wheel"/>
        <inertial pos="0 0 0" mass="0.5" diaginertia="0.005 0.005 0.005"/>
        <geom type="sphere" size="0.15"/>
      </body>
      <body name="mast">
        <joint name="mast" range="-1 1"/>
        <inertial pos="0 0 0.15" mass="0.3" diaginertia="0.002 0.002 0.002"/>
        <geom type="sphere" size="0.03" pos="0 0 0.15"/>
      </body>
    </body>
  </worldbody>
</mujoco>
