<!-- From DeepRoboticsLab/sdk_deploy 53f01d1 (BSD-3-Clause; see LICENSE).
     Changed: the visual meshes, the floor, its light and the comments are removed. -->
<mujoco model="M20">

    <default>
        <default class="robot">
            <default class="motor">
                <joint/>
                <motor/>
            </default>
            <default class="visual">
                <geom material="default_material" contype="0" conaffinity="0" group="2"/>
            </default>
            <default class="collision">
                <geom material="collision_material" condim="3" contype="1" conaffinity="1" solref="0.005 1"
                      friction="1 0.01 0.001" density="0" group="1"/>
            </default>
        </default>
    </default>

    <compiler angle="radian"/>
    <compiler autolimits="true"/>

    <asset>
        <material name="default_material" rgba="0.7 0.7 0.7 1"/>
        <material name="collision_material" rgba="0.0 0.4 0.8 0.2"/>
    </asset>

    <worldbody>

        <body name="base_link" pos="0 0. 1." quat="1 0 0 0" childclass="robot">
            <freejoint name="floating_base"/>
            <inertial pos="0.00355105878308153 0.0016507579200937 -0.00346462146571654"
                      quat="1 0 0 0"
                      mass="15.882" diaginertia="0.087919 0.533522 0.563492"/>

            <site name="imu_site" pos="0.0632 -0.0268 0.0435" size="0.005" rgba="1 0 0 1"/>
            <site name="base_site" pos="0 0 0" quat="1 0 0 0"/>
            <geom size="0.375 0.045 0.07" type="box" class="collision"/>
            <geom size="0.07 0.375" pos="0 0.045 0" quat="0.707107 0 0.707107 0" type="cylinder" class="collision"/>
            <geom size="0.07 0.375" pos="0 -0.045 0" quat="0.707107 0 0.707107 0" type="cylinder" class="collision"/>

            <body name="fl_hipx" pos="0.3141 0.0685 0">
                <inertial pos="-0.0111893 0.00891693 0.000405666" quat="0.581628 0.481707 0.465607 0.461387"
                          mass="0.259964"
                          diaginertia="0.000374402 0.000286289 0.000179309"/>
                <joint name="fl_hipx_joint" pos="0 0 0" axis="-1 0 0" range="-0.436 0.611"
                       actuatorfrcrange="-76.4 76.4"/>
                <geom size="0.048 0.07" pos="0 0.055 0" quat="0.707107 0.707107 0 0" type="cylinder" class="collision"/>
                <body name="fl_hipy">
                    <inertial pos="-0.00199375 0.098439 -0.130664" quat="0.6754 -0.0565887 0.0622156 0.73264"
                              mass="2.618"
                              diaginertia="0.0410181 0.0408067 0.00297328"/>
                    <joint name="fl_hipy_joint" pos="0 0 0" axis="0 -1 0" range="-2.286 2.583"
                           actuatorfrcrange="-76.4 76.4"/>
                    <geom size="0.035 0.01 0.125" pos="-0.01 0.11 -0.125" type="box" class="collision"/>
                    <geom size="0.05 0.045" pos="0 0.11 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                          class="collision"/>
                    <body name="fl_knee" pos="0 0.0984 -0.25">
                        <inertial pos="0.00341917 0.00269124 -0.181265" quat="0.633405 -0.0508555 0.0475887 0.77068"
                                  mass="1.145" diaginertia="0.0121304 0.0117245 0.000948105"/>
                        <joint name="fl_knee_joint" pos="0 0 0" axis="0 -1 0" range="-2.809 2.792"
                               actuatorfrcrange="-76.4 76.4"/>
                        <geom size="0.03 0.0125 0.125" pos="0.015 -0.015 -0.125" type="box" class="collision"/>
                        <geom size="0.04 0.05" pos="0 0.02 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                              class="collision"/>
                        <body name="fl_wheel" pos="0 0.059676 -0.25">
                            <inertial pos="-3.11398e-07 0.000279002 5.70329e-07" quat="0.707107 0 0 0.707107"
                                      mass="0.638"
                                      diaginertia="0.002853 0.001535 0.001535"/>
                            <joint name="fl_wheel_joint" pos="0 0 0" axis="0 -1 0" actuatorfrcrange="-21.6 21.6"/>
                            <geom size="0.09 0.027" quat="0.707107 0.707107 0 0" type="cylinder" class="collision"/>
                        </body>
                    </body>
                </body>
            </body>
            <body name="fr_hipx" pos="0.3141 -0.0685 0">
                <inertial pos="-0.0110901 -0.00875035 0.000521421" quat="0.461387 0.465607 0.481707 0.581628"
                          mass="0.259964" diaginertia="0.000374402 0.000286289 0.000179309"/>
                <joint name="fr_hipx_joint" pos="0 0 0" axis="-1 0 0" range="-0.611 0.436"
                       actuatorfrcrange="-76.4 76.4"/>
                <geom size="0.048 0.07" pos="0 -0.055 0" quat="0.707107 0.707107 0 0" type="cylinder"
                      class="collision"/>
                <body name="fr_hipy">
                    <inertial pos="-0.00229992 -0.0989709 -0.130925" quat="0.6964 0.0586688 -0.0587886 0.712831"
                              mass="2.618" diaginertia="0.0407542 0.040538 0.00301281"/>
                    <joint name="fr_hipy_joint" pos="0 0 0" axis="0 -1 0" range="-2.286 2.583"
                           actuatorfrcrange="-76.4 76.4"/>
                    <geom size="0.035 0.01 0.125" pos="-0.01 -0.11 -0.125" type="box" class="collision"/>
                    <geom size="0.05 0.045" pos="0 -0.11 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                          class="collision"/>
                    <body name="fr_knee" pos="0 -0.0984 -0.25">
                        <inertial pos="0.00354945 -0.00247884 -0.180089" quat="0.769194 0.0472982 -0.0504711 0.635261"
                                  mass="1.145" diaginertia="0.0122564 0.0118448 0.000951718"/>
                        <joint name="fr_knee_joint" pos="0 0 0" axis="0 -1 0" range="-2.809 2.792"
                               actuatorfrcrange="-76.4 76.4"/>
                        <geom size="0.03 0.0125 0.125" pos="0.015 0.015 -0.125" type="box" class="collision"/>
                        <geom size="0.04 0.05" pos="0 -0.02 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                              class="collision"/>
                        <body name="fr_wheel" pos="0 -0.059676 -0.25">
                            <inertial pos="-6.47327e-07 -0.000279012 -4.6242e-08" quat="0.707107 0 0 0.707107"
                                      mass="0.638"
                                      diaginertia="0.002853 0.001535 0.001535"/>
                            <joint name="fr_wheel_joint" pos="0 0 0" axis="0 -1 0" actuatorfrcrange="-21.6 21.6"/>
                            <geom size="0.09 0.027" quat="0.707107 0.707107 0 0" type="cylinder" class="collision"/>
                        </body>
                    </body>
                </body>
            </body>
            <body name="hl_hipx" pos="-0.3141 0.0685 0">
                <inertial pos="0.0110901 0.00875014 0.000524884" quat="0.465607 0.461387 0.581628 0.481707"
                          mass="0.259964"
                          diaginertia="0.000374402 0.000286289 0.000179309"/>
                <joint name="hl_hipx_joint" pos="0 0 0" axis="-1 0 0" range="-0.436 0.611"
                       actuatorfrcrange="-76.4 76.4"/>
                <geom size="0.048 0.07" pos="0 0.055 0" quat="0.707107 0.707107 0 0" type="cylinder" class="collision"/>
                <body name="hl_hipy">
                    <inertial pos="0.00204343 0.0990227 -0.130697" quat="0.750359 -0.0628584 0.0546506 0.655761"
                              mass="2.618" diaginertia="0.0408376 0.0406211 0.00299727"/>
                    <joint name="hl_hipy_joint" pos="0 0 0" axis="0 -1 0" range="-2.583 2.286"
                           actuatorfrcrange="-76.4 76.4"/>
                    <geom size="0.035 0.01 0.125" pos="0.01 0.11 -0.125" type="box" class="collision"/>
                    <geom size="0.05 0.045" pos="0 0.11 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                          class="collision"/>
                    <body name="hl_knee" pos="0 0.0984 -0.25">
                        <inertial pos="-0.00354945 0.00247885 -0.180089" quat="0.769194 -0.0472982 0.0504711 0.635261"
                                  mass="1.145" diaginertia="0.0122564 0.0118448 0.000951718"/>
                        <joint name="hl_knee_joint" pos="0 0 0" axis="0 -1 0" range="-2.792 2.809"
                               actuatorfrcrange="-76.4 76.4"/>
                        <geom size="0.03 0.0125 0.125" pos="-0.015 0.015 -0.125" type="box" class="collision"/>
                        <geom size="0.04 0.05" pos="0 0.02 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                              class="collision"/>
                        <body name="hl_wheel" pos="0 0.059676 -0.25">
                            <inertial pos="-6.07889e-07 0.000279009 2.1049e-07" quat="0.707107 0 0 0.707107"
                                      mass="0.638"
                                      diaginertia="0.002853 0.001535 0.001535"/>
                            <joint name="hl_wheel_joint" pos="0 0 0" axis="0 -1 0" actuatorfrcrange="-21.6 21.6"/>
                            <geom size="0.09 0.027" quat="0.707107 0.707107 0 0" type="cylinder" class="collision"/>
                        </body>
                    </body>
                </body>
            </body>
            <body name="hr_hipx" pos="-0.3141 -0.0685 0">
                <inertial pos="0.0110902 -0.00875012 0.000524937" quat="0.481707 0.581628 0.461387 0.465607"
                          mass="0.259964"
                          diaginertia="0.000374402 0.000286289 0.000179309"/>
                <joint name="hr_hipx_joint" pos="0 0 0" axis="-1 0 0" range="-0.611 0.436"
                       actuatorfrcrange="-76.4 76.4"/>
                <geom size="0.048 0.07" pos="0 -0.055 0" quat="0.707107 0.707107 0 0" type="cylinder"
                      class="collision"/>
                <body name="hr_hipy">
                    <inertial pos="0.001992 -0.0983704 -0.130561" quat="0.676694 0.0567616 -0.0621797 0.731435"
                              mass="2.618"
                              diaginertia="0.0410109 0.0408028 0.00297526"/>
                    <joint name="hr_hipy_joint" pos="0 0 0" axis="0 -1 0" range="-2.583 2.286"
                           actuatorfrcrange="-76.4 76.4"/>
                    <geom size="0.035 0.01 0.125" pos="0.01 -0.11 -0.125" type="box" class="collision"/>
                    <geom size="0.05 0.045" pos="0 -0.11 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                          class="collision"/>
                    <body name="hr_knee" pos="0 -0.0984 -0.25">
                        <inertial pos="-0.00341053 -0.00270202 -0.181287" quat="0.63448 0.050937 -0.0475303 0.769793"
                                  mass="1.145" diaginertia="0.0121352 0.0117289 0.000948904"/>
                        <joint name="hr_knee_joint" pos="0 0 0" axis="0 -1 0" range="-2.792 2.809"
                               actuatorfrcrange="-76.4 76.4"/>
                        <geom size="0.03 0.0125 0.125" pos="-0.015 0.015 -0.125" type="box" class="collision"/>
                        <geom size="0.04 0.05" pos="0 -0.02 -0.25" quat="0.707107 0.707107 0 0" type="cylinder"
                              class="collision"/>
                        <body name="hr_wheel" pos="0 -0.059676 -0.25">
                            <inertial pos="6.09746e-07 -0.000279009 2.01314e-07" quat="0.707107 0 0 0.707107"
                                      mass="0.638"
                                      diaginertia="0.002853 0.001535 0.001535"/>
                            <joint name="hr_wheel_joint" pos="0 0 0" axis="0 -1 0" actuatorfrcrange="-21.6 21.6"/>
                            <geom size="0.09 0.027" quat="0.707107 0.707107 0 0" type="cylinder" class="collision"/>
                        </body>
                    </body>
                </body>
            </body>
        </body>
    </worldbody>

    <actuator>
        <motor name="fl_hipx_joint" joint="fl_hipx_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="fl_hipy_joint" joint="fl_hipy_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="fl_knee_joint" joint="fl_knee_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="fl_wheel_joint" joint="fl_wheel_joint" ctrllimited="true" ctrlrange="-21.6 21.6" gear="1"/>
        <motor name="fr_hipx_joint" joint="fr_hipx_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="fr_hipy_joint" joint="fr_hipy_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="fr_knee_joint" joint="fr_knee_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="fr_wheel_joint" joint="fr_wheel_joint" ctrllimited="true" ctrlrange="-21.6 21.6" gear="1"/>
        <motor name="hl_hipx_joint" joint="hl_hipx_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="hl_hipy_joint" joint="hl_hipy_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="hl_knee_joint" joint="hl_knee_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="hl_wheel_joint" joint="hl_wheel_joint" ctrllimited="true" ctrlrange="-21.6 21.6" gear="1"/>
        <motor name="hr_hipx_joint" joint="hr_hipx_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="hr_hipy_joint" joint="hr_hipy_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="hr_knee_joint" joint="hr_knee_joint" ctrllimited="true" ctrlrange="-76.4 76.4" gear="1"/>
        <motor name="hr_wheel_joint" joint="hr_wheel_joint" ctrllimited="true" ctrlrange="-21.6 21.6" gear="1"/>
    </actuator>

    <contact>
        <exclude body1="base_link" body2="fl_hipx"/>
        <exclude body1="fl_hipx" body2="fl_hipy"/>
        <exclude body1="fl_hipy" body2="fl_knee"/>
        <exclude body1="fl_knee" body2="fl_wheel"/>

        <exclude body1="base_link" body2="fr_hipx"/>
        <exclude body1="fr_hipx" body2="fr_hipy"/>
        <exclude body1="fr_hipy" body2="fr_knee"/>
        <exclude body1="fr_knee" body2="fr_wheel"/>

        <exclude body1="base_link" body2="hl_hipx"/>
        <exclude body1="hl_hipx" body2="hl_hipy"/>
        <exclude body1="hl_hipy" body2="hl_knee"/>
        <exclude body1="hl_knee" body2="hl_wheel"/>

        <exclude body1="base_link" body2="hr_hipx"/>
        <exclude body1="hr_hipx" body2="hr_hipy"/>
        <exclude body1="hr_hipy" body2="hr_knee"/>
        <exclude body1="hr_knee" body2="hr_wheel"/>

    </contact>

    <sensor>
        <framequat name="base_quat" objtype="site" objname="base_site"/>
        <accelerometer site="imu_site"/>
        <gyro site="imu_site"/>

    </sensor>
</mujoco>
