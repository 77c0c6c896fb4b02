<!--
  A 24.3 kg quadruped reared up on its two rear wheels. x forward, y left, z up.

  Masses, inertias, joint frames and gains are the figures of
  MickyasTA/wheeled_quadruped_robot (MIT), with its fixed joints merged. The shapes are ours.
  Only the rear wheels and knees collide: nothing else reaches the ground before a fall is called.
-->
<mujoco model="wheeled_quadruped">
  <compiler angle="radian" autolimits="true" inertiafromgeom="false"/>

  <default>
    <default class="shell">
      <geom contype="0" conaffinity="0" group="1" rgba="0.95 0.72 0.1 1"/>
      <default class="metal">
        <geom rgba="0.5 0.52 0.56 1"/>
      </default>
      <default class="idle_wheel">
        <geom type="cylinder" size="0.1 0.0125" rgba="0.15 0.15 0.17 1"/>
      </default>
    </default>
    <default class="contact">
      <geom contype="1" conaffinity="0" rgba="0.5 0.52 0.56 1"/>
      <default class="wheel">
        <geom type="cylinder" size="0.1 0.0125" zaxis="0 1 0" rgba="0.15 0.15 0.17 1"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.828">
      <freejoint name="root"/>
      <inertial mass="17.94" pos="-0.11859 -0.00081 -0.09506"
                fullinertia="1.77402 1.64833 0.39333 0.00129 -0.18883 -0.01078"/>
      <geom class="shell" type="box" pos="-0.087 0 0" size="0.09 0.125 0.36"/>
      <geom class="metal" type="box" pos="-0.087 0 0.405" size="0.07 0.09 0.045"/>
      <geom class="metal" type="cylinder" fromto="-0.089 -0.19 0.282 -0.089 0.19 0.282" size="0.05"/>
      <geom class="metal" type="cylinder" fromto="-0.089 -0.19 -0.277 -0.089 0.19 -0.277" size="0.05"/>
      <geom class="shell" type="capsule" fromto="-0.089 0.18 -0.277 -0.391 0.2 -0.578" size="0.035"/>
      <geom class="shell" type="capsule" fromto="-0.089 -0.18 -0.277 -0.391 -0.2 -0.578" size="0.035"/>
      <geom class="metal" type="capsule" fromto="-0.391 0.2 -0.578 -0.078 0.195 -0.724" size="0.018"/>
      <geom class="metal" type="capsule" fromto="-0.391 -0.2 -0.578 -0.078 -0.195 -0.724" size="0.018"/>
      <geom name="left_knee" class="contact" type="sphere" pos="-0.4 0.2 -0.573" size="0.05"/>
      <geom name="right_knee" class="contact" type="sphere" pos="-0.4 -0.2 -0.573" size="0.05"/>

      <body name="front_left_leg" pos="-0.07046 0.17227 0.282">
        <joint name="left_thigh" axis="-0.17365 -0.98481 0" range="-0.785 0.785"/>
        <inertial mass="2.54" pos="-0.00026 0.03262 -0.25878"
                  fullinertia="0.03469 0.08913 0.05899 0.00804 0.01783 -0.00212"/>
        <geom class="shell" type="capsule" fromto="0 0.02 0 -0.173 0.06 -0.386" size="0.035"/>
        <geom class="metal" type="capsule" fromto="-0.173 0.06 -0.386 0.165 -0.008 -0.356" size="0.018"/>
        <geom class="idle_wheel" pos="0.17 0.023 -0.356" zaxis="0.17365 0.98481 0"/>
      </body>

      <body name="front_right_leg" pos="-0.07046 -0.17227 0.282">
        <joint name="right_thigh" axis="0.17365 -0.98481 0" range="-0.785 0.785"/>
        <inertial mass="2.54" pos="0.00074 -0.03824 -0.25878"
                  fullinertia="0.03371 0.08992 0.05880 -0.00587 0.01808 0.00073"/>
        <geom class="shell" type="capsule" fromto="0 -0.02 0 -0.173 -0.06 -0.386" size="0.035"/>
        <geom class="metal" type="capsule" fromto="-0.173 -0.06 -0.386 0.165 0.008 -0.356" size="0.018"/>
        <geom class="idle_wheel" pos="0.17 -0.023 -0.356" zaxis="0.17365 -0.98481 0"/>
      </body>

      <body name="rear_left_wheel" pos="-0.07796 0.219 -0.72403">
        <joint name="left_wheel" axis="0 1 0"/>
        <inertial mass="0.64" pos="0 0.01 0" diaginertia="0.001647 0.00325 0.001647"/>
        <geom name="left_tyre" class="wheel" pos="0 0.0075 0"/>
        <geom class="shell" type="box" pos="0 0.0075 0" size="0.07 0.015 0.01"/>
      </body>

      <body name="rear_right_wheel" pos="-0.07796 -0.219 -0.72403">
        <joint name="right_wheel" axis="0 1 0"/>
        <inertial mass="0.64" pos="0 -0.01 0" diaginertia="0.001647 0.00325 0.001647"/>
        <geom name="right_tyre" class="wheel" pos="0 -0.0075 0"/>
        <geom class="shell" type="box" pos="0 -0.0075 0" size="0.07 0.015 0.01"/>
      </body>
    </body>
  </worldbody>
</mujoco>
