"""A wheeled and a legged robot, each with every kind of Isaac Lab's actuators."""

ROVER = """<mujoco model="rover"><compiler angle="radian"/><worldbody>
<body name="hull"><freejoint/>
  <geom type="box" size="0.2 0.1 0.03" mass="4" pos="0.02 0 0.01"/>
  {}
  <body name="turret" pos="0 0 0.08">
    <joint name="turret" axis="0 0 1"/>
    <geom type="box" size="0.08 0.02 0.02" pos="0.05 0 0" mass="0.6"/>
  </body>
  <body name="flywheel" pos="-0.1 0 0.2">
    <joint name="flywheel" axis="1 0 0"/>
    <geom type="sphere" size="0.06" mass="1"/>
  </body>
  <body name="lift" pos="0.2 0 0.25">
    <joint name="lift" type="slide" axis="0 0 1" range="-0.1 0.1"/>
    <geom type="sphere" size="0.02" mass="0.5"/>
  </body>
  <body name="caster" pos="-0.35 0 0">
    <joint name="caster" axis="0 1 0"/>
    <geom type="sphere" size="0.05" mass="0.2" pos="0.01 0 0"/>
  </body>
</body></worldbody></mujoco>""".format(
    "".join(
        f"""<body name="{name}" pos="{x} {y} 0">
          <joint name="{name}" axis="0 1 0" armature="0.002" damping="0.04" frictionloss="0.05"/>
          <geom type="sphere" size="0.1" mass="0.5"/></body>"""
        for name, x, y in [
            ("implicit", 0.2, 0.25),
            ("ideal", 0.2, -0.25),
            ("dc", -0.2, 0.25),
            ("delayed", -0.2, -0.25),
        ]
    )
)

WALKER = """<mujoco model="walker"><compiler angle="radian"/><worldbody>
<body name="trunk"><freejoint/>
  <geom type="box" size="0.2 0.06 0.05" mass="6" pos="0.01 0 0"/>
  {}
</body></worldbody></mujoco>""".format(
    "".join(
        f"""<body name="{name}_hip" pos="{x} {y} 0">
          <joint name="{name}_roll" axis="1 0 0" range="-0.9 0.9"/>
          <geom type="sphere" size="0.04" mass="0.6"/>
          <body name="{name}_thigh" pos="0 {y / 2} 0">
            <joint name="{name}_pitch" axis="0 1 0" range="-1.2 2.8"/>
            <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.14" mass="1"/>
            <body name="{name}_calf" pos="0 0 -0.2">
              <joint name="{name}_knee" axis="0 1 0" range="-2.7 -0.6"/>
              <geom type="capsule" size="0.015" fromto="0 0 0 0 0 -0.2" mass="0.25"/>
            </body></body></body>"""
        for name, x, y in [
            ("implicit", 0.25, 0.12),
            ("ideal", 0.25, -0.12),
            ("dc", -0.25, 0.12),
            ("delayed", -0.25, -0.12),
        ]
    )
)
MODELS = {"rover": ROVER, "walker": WALKER}
