"""Isaac Lab behind the seam: Newton, PhysX on its own, and PhysX under Isaac Sim."""
