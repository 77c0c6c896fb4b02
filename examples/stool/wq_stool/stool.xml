<mujoco model="stool">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" armature="0.002"/>
    <default class="leg">
      <geom type="capsule" fromto="0 0 0 0 0 -0.1" size="0.008" mass="0.06" rgba="0.3 0.3 0.35 1"/>
    </default>
    <default class="foot">
      <geom type="sphere" pos="0 0 -0.1" size="0.015" mass="0.02" rgba="0.1 0.1 0.1 1"/>
    </default>
  </default>
  <worldbody>
    <body name="seat" pos="0 0 0.3">
      <freejoint/>
      <geom type="cylinder" size="0.14 0.012" mass="1.5" rgba="0.85 0.5 0.2 1"/>
      <body name="front_left_thigh" pos="0.1 0.1 0">
        <joint name="front_left_hip" range="0.1 1.3"/>
        <geom class="leg"/>
        <body name="front_left_shank" pos="0 0 -0.1">
          <joint name="front_left_knee" range="-2.6 -0.2"/>
          <geom class="leg"/>
          <geom name="front_left_foot" class="foot"/>
        </body>
      </body>
      <body name="front_right_thigh" pos="0.1 -0.1 0">
        <joint name="front_right_hip" range="0.1 1.3"/>
        <geom class="leg"/>
        <body name="front_right_shank" pos="0 0 -0.1">
          <joint name="front_right_knee" range="-2.6 -0.2"/>
          <geom class="leg"/>
          <geom name="front_right_foot" class="foot"/>
        </body>
      </body>
      <body name="rear_left_thigh" pos="-0.1 0.1 0">
        <joint name="rear_left_hip" range="0.1 1.3"/>
        <geom class="leg"/>
        <body name="rear_left_shank" pos="0 0 -0.1">
          <joint name="rear_left_knee" range="-2.6 -0.2"/>
          <geom class="leg"/>
          <geom name="rear_left_foot" class="foot"/>
        </body>
      </body>
      <body name="rear_right_thigh" pos="-0.1 -0.1 0">
        <joint name="rear_right_hip" range="0.1 1.3"/>
        <geom class="leg"/>
        <body name="rear_right_shank" pos="0 0 -0.1">
          <joint name="rear_right_knee" range="-2.6 -0.2"/>
          <geom class="leg"/>
          <geom name="rear_right_foot" class="foot"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
