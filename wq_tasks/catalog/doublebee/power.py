"""DoubleBee's measured motor curves: what a thrust takes in PWM, and what everything draws."""

import math

import numpy as np

from wq_tasks.arrays import Array

# The fits of Louis2099/doubleBee (MIT) to its bench data, for one motor, highest power first.
_PWM_TO_THRUST_N = (4.07925408e-13, -2.29215229e-9, 2.25506993e-5, -2.68829060e-2, 8.51643357)
_PWM_TO_POWER_W = (4.15501166e-10, -1.85073815e-6, 3.81668415e-3, -3.61971406, 1262.00326)
_RPM_TO_POWER_W = (-2.42424242e-10, 1.45454545e-7, -2.78787879e-5, -0.209181818, 72.0017316)
_LEAST_PWM_US, _PWM_PER_RAD_S, _MOST_RPM = 1000.0, 1.3, 300.0
_RPM_PER_RAD_S = 30 / math.pi
# The wheel's curve is a straight line at full voltage, between these two ends.
_STALL_W, _FREE_SPEED_RAD_S = 72.0, 35.7

_PWM_US = np.linspace(_LEAST_PWM_US, 1450, 46)
_THRUST_N = np.polyval(_PWM_TO_THRUST_N, _PWM_US)
_THRUST_TO_PWM_US = tuple(np.polyfit(_THRUST_N, _PWM_US, 5).tolist())
_LEAST_THRUST_N = float(_THRUST_N[0])


def pwm_us(thrust_n: Array) -> Array:
    """Return the pulse for one rotor's thrust, up to 11 N. The curve starts at 2.3 N."""
    return _polynomial(_THRUST_TO_PWM_US, thrust_n.clip(_LEAST_THRUST_N))


def rotor_speed_rad_s(thrust_n: Array) -> Array:
    """Return the speed that the paper's observation would show at this thrust."""
    return (pwm_us(thrust_n) - _LEAST_PWM_US) / _PWM_PER_RAD_S


def rotor_power_w(thrust_n: Array) -> Array:
    """Below the measured curve this falls linearly to zero, which is more than theory predicts."""
    return _polynomial(_PWM_TO_POWER_W, pwm_us(thrust_n)) * (thrust_n / _LEAST_THRUST_N).clip(0, 1)


def wheel_power_by_speed_w(speed_rad_s: Array) -> Array:
    """The paper's model, which takes the motor to be at full voltage, even when parked."""
    return _polynomial(_RPM_TO_POWER_W, (abs(speed_rad_s) * _RPM_PER_RAD_S).clip(0, _MOST_RPM))


def wheel_power_by_torque_w(speed_rad_s: Array, torque_share: Array) -> Array:
    """The same motor at the voltage that gives this share of its stall torque. None is regained."""
    voltage_share = (torque_share + speed_rad_s / _FREE_SPEED_RAD_S).clip(-1, 1)
    return _STALL_W * (voltage_share * torque_share).clip(0)


def _polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    total = 0 * x
    for coefficient in coefficients:
        total = total * x + coefficient
    return total
