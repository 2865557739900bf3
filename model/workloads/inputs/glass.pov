#version 3.7;
global_settings { assumed_gamma 1 radiosity { count 100 } }
camera { location <0, 3, -7> look_at 0 }
light_source { <5, 9, -5> rgb 1 area_light x, z, 5, 5 }
plane { y, -1 pigment { granite } normal { bumps 0.4 } finish { reflection 0.2 } }
#for (i, 0, 29)
  sphere { <3 * sin(i), i / 15, 3 * cos(i)>, 0.5 pigment { rgbf <1, 0.9, 0.8, 0.7> } interior { ior 1.5 } }
#end
