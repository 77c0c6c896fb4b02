"""The keys of Isaac Lab 2 and 3 that a task file has no need of, always or at a stock value."""

import math
from collections.abc import Sequence

from wq_tasks.files.drafting.logged import Section, Source

_ENV = """class_type viewer ui_window_class_type seed recorders *rerender* wait_for_textures xr
    teleop_devices isaac_teleop export_io_descriptors log_dir video_recorder* is_finite_horizon
    compute_final_obs"""
_SIM = """device physics_prim_path use_fabric render render_interval enable_scene_query_support
    create_stage_in_memory logging_level save_logs_to_file log_dir *visualizer_cfg*
    disable_contact_processing use_newton_actuators"""
# How closely an engine solves the same problem, and with how much memory.
_SOLVER = """class_type launcher_type deterministic* debug_mode use_cuda_graph num_substeps
    collision_decimation njmax nconmax *iterations *_iteration_count solver integrator tolerance
    ls_parallel use_mujoco_* disable_sensors update_data_interval save_to_mjcf impratio cone
    enable_multiccd collision_cfg load_visual_shapes bvh_* gpu_* cooked_collider_cache_dir gap ke kd
    solve_articulation_contact_last enable_scene_query_support enable_ccd enable_stabilization
    enable_external_forces_every_iteration enable_enhanced_determinism bounce_threshold_velocity
    friction_offset_threshold friction_correlation_distance"""
_SCENE = "class_type num_envs env_spacing lazy_sensor_update replicate_physics clone_* filter_coll*"
_ASSET = """class_type cloning_contexts prim_path collision_group debug_vis disable_shape_checks
    articulation_root_prim_path soft_joint_pos_limit_factor joint_ordering body_ordering
    actuator_value_resolution_debug_print"""
_TERRAIN = "terrain_generator usd_path num_envs env_spacing use_terrain_origins max_init_terrain_*"
_SPAWN = """func _usd_* visible semantic_tags copy_from_source spawn_path *_create_if_missing
    visual_material* *_material_path activate_contact_sensors ensure_drives_exist usd_path
    asset_path usd_dir usd_file_name force_usd_conversion make_*instanceable physics_variant
    merge_fixed_joints merge_mesh import_sites ros_package_paths robot_type run_* debug_mode
    target_type *_iteration_count sleep_threshold stabilization_threshold retain_accelerations
    max_depenetration_velocity contact_offset contact_gap *_combine_mode improve_patch_friction"""
_ON = """rigid_body_enabled articulation_enabled collision_enabled enable_gyroscopic_forces
    import_inertia_tensor"""
_OFF = """disable_gravity kinematic_enabled fix_root_link fix_base linear_damping angular_damping
    gravcomp actuatorgravcomp rest_offset contact_margin torsional_patch_radius restitution
    compliant_contact_stiffness compliant_contact_damping link_density stiffness damping
    convert_mimic_joints_to_normal_joints replace_cylinders_with_capsules collision_from_visuals
    import_physics_scene"""
_GROUND = "/World/ground"


def grips(friction: float) -> bool:
    """Tell whether a friction is near the 1 at which suites start, as every stock task's is."""
    return 0.5 <= friction <= 2


def is_earths(gravity: Sequence[float]) -> bool:
    return math.dist(gravity, (0, 0, -9.81)) < 0.02


def excuse_isaac(source: Source) -> None:
    env, sim, scene = source.env, source.env["sim"], source.env["scene"]
    env.excuse(_ENV)
    sim.excuse(_SIM, gravity=is_earths)
    _excuse_shapes(sim.part("physics_material"))
    for part in (*sim.part("physics").nested(), *sim.part("physx").nested()):
        part.excuse(
            _SOLVER,
            solver_type=lambda kind: kind in (0, 1, "mujoco_warp"),
            disable_contacts=False,
            margin=0,
            mu=grips,
        )
    scene.excuse(_SCENE)
    for name, asset in scene.parts():
        spawn, kind = asset.part("spawn"), str(asset.data.get("class_type")).lower()
        made_by = str(spawn.data.get("func"))
        if name == source.robot:
            asset.excuse(_ASSET)
            _excuse_shapes(spawn)
        elif name == "terrain":
            asset.excuse(f"{_ASSET} {_TERRAIN} visual_material")
            _excuse_shapes(asset.part("physics_material"))
        elif ".sensors." in kind or made_by.endswith(":spawn_light"):
            # A sensor moves nothing, and one that the policy reads is accounted for with its term.
            asset.settle()
        elif made_by.endswith(":spawn_ground_plane") or asset.data.get("prim_path") == _GROUND:
            source.note("Its ground is taken to be a level plane.")
            asset.excuse(_ASSET)
            asset.part("init_state").excuse(pos=[0, 0, 0], rot=lambda q: source.wxyz(q)[0] == 1)
            spawn.excuse("color size")
            _excuse_shapes(spawn)


def _excuse_shapes(spawn: Section) -> None:
    """Excuse what a spawner sets on bodies, shapes and their materials."""
    for part in spawn.nested():
        part.excuse(
            _SPAWN,
            **dict.fromkeys(_ON.split(), True),
            **dict.fromkeys(_OFF.split(), 0),
            scale=[1, 1, 1],
            drive_type="force",
            collider_type="convex_hull",
            collision_type="Convex Hull",
            static_friction=grips,
            dynamic_friction=grips,
            max_linear_velocity=lambda m_s: m_s >= 100,
            max_angular_velocity=lambda deg_s: deg_s >= 1000,
            max_contact_impulse=lambda n_s: n_s >= 1e6,
        )
