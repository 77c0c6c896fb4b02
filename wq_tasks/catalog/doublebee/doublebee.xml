<!--
  DoubleBee: a 3.218 kg inverted pendulum on two wheels, with two propellers on tilt servos.
  x forward, y left, z up; the base's origin is on the axle.

  Total mass, centre of mass, rotor height, spin inertia, armature and limits are those of
  arXiv 2603.26687 and Louis2099/doubleBee (MIT). Link masses, inertias, gains and shapes are our
  estimates. The chassis collides as two rollers that fill its lower half.

  A wheel motor's 0.01 kg m^2 is in the wheel's own inertia. The robot then falls as fast as the
  real one does; as a joint's armature, it would fall a sixth slower.
-->
<mujoco model="doublebee">
  <compiler angle="radian" autolimits="true" inertiafromgeom="false"/>

  <default>
    <default class="shell">
      <geom contype="0" conaffinity="0" group="1" rgba="0.95 0.72 0.1 1"/>
      <default class="metal">
        <geom rgba="0.3 0.32 0.36 1"/>
      </default>
      <default class="disc">
        <geom type="cylinder" pos="0 0 0.0476" size="0.125 0.002" rgba="0.35 0.6 0.9 0.45"/>
      </default>
    </default>
    <default class="contact">
      <geom type="cylinder" zaxis="0 1 0" contype="1" conaffinity="0" rgba="0.15 0.15 0.17 1"/>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.06">
      <freejoint name="root"/>
      <inertial mass="2.478" pos="0 0 0.09" diaginertia="0.030 0.020 0.015"/>
      <geom name="belly" class="contact" pos="0 0 0.02" size="0.05 0.11"/>
      <geom name="chest" class="contact" pos="0 0 0.07" size="0.05 0.11"/>
      <geom class="shell" type="box" pos="0 0 0.11" size="0.051 0.111 0.09"/>
      <geom class="metal" type="capsule" fromto="0 0.08 0.2 0 0.08 0.4" size="0.008"/>
      <geom class="metal" type="capsule" fromto="0 -0.08 0.2 0 -0.08 0.4" size="0.008"/>
      <geom class="metal" type="capsule" fromto="0 -0.15 0.4 0 0.15 0.4" size="0.008"/>

      <body name="left_wheel_body" pos="0 0.15 0">
        <joint name="left_wheel" axis="0 1 0"/>
        <inertial mass="0.247" pos="0 0 0" diaginertia="0.005255 0.010445 0.005255"/>
        <geom name="left_tyre" class="contact" size="0.06 0.02"/>
        <geom class="shell" type="box" size="0.045 0.022 0.006"/>
      </body>

      <body name="right_wheel_body" pos="0 -0.15 0">
        <joint name="right_wheel" axis="0 1 0"/>
        <inertial mass="0.247" pos="0 0 0" diaginertia="0.005255 0.010445 0.005255"/>
        <geom name="right_tyre" class="contact" size="0.06 0.02"/>
        <geom class="shell" type="box" size="0.045 0.022 0.006"/>
      </body>

      <!-- A positive angle tilts the thrust forward. -->
      <body name="left_pod" pos="0 0.15 0.4">
        <joint name="left_servo" axis="0 1 0" range="-1.5708 1.5708" armature="0.01"/>
        <inertial mass="0.123" pos="0 0 0.02314" diaginertia="0.00012 0.00012 0.00013"/>
        <site name="left_rotor" pos="0 0 0.0476" size="0.004"/>
        <geom class="metal" type="cylinder" pos="0 0 0.02" size="0.018 0.026"/>
        <geom class="disc"/>
      </body>

      <body name="right_pod" pos="0 -0.15 0.4">
        <joint name="right_servo" axis="0 1 0" range="-1.5708 1.5708" armature="0.01"/>
        <inertial mass="0.123" pos="0 0 0.02314" diaginertia="0.00012 0.00012 0.00013"/>
        <site name="right_rotor" pos="0 0 0.0476" size="0.004"/>
        <geom class="metal" type="cylinder" pos="0 0 0.02" size="0.018 0.026"/>
        <geom class="disc"/>
      </body>
    </body>
  </worldbody>

  <!-- A rotor's ceiling is half of 0.55 of the robot's weight, in newtons. -->
  <actuator>
    <general name="left_rotor" site="left_rotor" gear="0 0 1 0 0 0.015" ctrlrange="0 8.6813"
             dyntype="filter" dynprm="0.05"/>
    <general name="right_rotor" site="right_rotor" gear="0 0 1 0 0 -0.015" ctrlrange="0 8.6813"
             dyntype="filter" dynprm="0.05"/>
  </actuator>
</mujoco>
