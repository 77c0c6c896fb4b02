<!--
  A 183 g quadcopter on one passive spring leg, after arXiv 2609.15399 and 2609.15447.
  x forward, y left, z up; the base's origin is its centre of mass, in the plane of the rotors.
  docs/hopper.md says where the numbers come from.

  With MuJoCo's usual softness, the foot and the leg's stop add energy or swallow it. Both are as
  stiff here as a step of 2 ms allows, and the foot's priority keeps the ground from softening it.
-->
<mujoco model="hopper">
  <compiler angle="radian" autolimits="true" inertiafromgeom="false"/>

  <default>
    <geom contype="0" conaffinity="0" group="1" rgba="0.3 0.32 0.36 1"/>
    <site size="0.002"/>
    <general ctrlrange="0 0.5872" dyntype="filter" dynprm="0.0674"/>
    <default class="solid">
      <geom contype="1" priority="1" group="0" solref="0.004 1" solimp="0.95 0.99 0.001"/>
    </default>
    <default class="front">
      <geom type="cylinder" size="0.038 0.002" rgba="0.9 0.35 0.15 1"/>
    </default>
    <default class="rear">
      <geom type="cylinder" size="0.038 0.002" rgba="0.2 0.45 0.85 1"/>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.276">
      <freejoint name="root"/>
      <inertial mass="0.173" pos="0 0 0" diaginertia="1.231e-3 1.286e-3 7.93e-4"/>
      <geom name="hub" class="solid" type="sphere" size="0.02"/>
      <geom type="capsule" fromto="-0.0813 -0.0813 0 0.0813 0.0813 0" size="0.005"/>
      <geom type="capsule" fromto="-0.0813 0.0813 0 0.0813 -0.0813 0" size="0.005"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.17" size="0.007"/>
      <geom class="rear" pos="-0.0813 0.0813 0.007"/>
      <geom class="rear" pos="-0.0813 -0.0813 0.007"/>
      <geom class="front" pos="0.0813 -0.0813 0.007"/>
      <geom class="front" pos="0.0813 0.0813 0.007"/>
      <site name="rear_left" pos="-0.0813 0.0813 0"/>
      <site name="rear_right" pos="-0.0813 -0.0813 0"/>
      <site name="front_right" pos="0.0813 -0.0813 0"/>
      <site name="front_left" pos="0.0813 0.0813 0"/>

      <!-- The joint is positive in compression. -->
      <body name="shank" pos="0 0 -0.264">
        <joint name="leg" type="slide" axis="0 0 1" range="0 0.08" stiffness="604" damping="2"
               solreflimit="0.004 1" solimplimit="0.95 0.99 0.001"/>
        <inertial mass="0.01" pos="0 0 0" diaginertia="1e-5 1e-5 1e-5"/>
        <geom name="foot" class="solid" type="sphere" size="0.012" rgba="0.95 0.72 0.1 1"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.18" size="0.003" rgba="0.95 0.72 0.1 1"/>
      </body>
    </body>
  </worldbody>

  <!-- These torques are those of a hover. The task's throttle curve keeps only their signs. -->
  <actuator>
    <general name="rear_left" site="rear_left" gear="0 0 1 0 0 -0.0171"/>
    <general name="rear_right" site="rear_right" gear="0 0 1 0 0 0.0171"/>
    <general name="front_right" site="front_right" gear="0 0 1 0 0 -0.0171"/>
    <general name="front_left" site="front_left" gear="0 0 1 0 0 0.0171"/>
  </actuator>
</mujoco>
