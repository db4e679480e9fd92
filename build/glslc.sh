#!/bin/sh
# Stands in for glslc in the Vulkan build. The engine asks which extensions glslc has by compiling test shaders
# that its Go module leaves out, and takes "no such file" for a yes. This puts the real question instead.
case $* in
*/feature-tests/coopmat.comp) extension=GL_KHR_cooperative_matrix ;;
*/feature-tests/coopmat2.comp) extension=GL_NV_cooperative_matrix2 ;;
*/feature-tests/integer_dot.comp) extension=GL_EXT_integer_dot_product ;;
*/feature-tests/bfloat16.comp) extension=GL_EXT_bfloat16 ;;
*) exec glslc "$@" ;;
esac
printf '#version 460\n#extension %s : require\nvoid main() {}\n' "$extension" |
	glslc -fshader-stage=compute --target-env=vulkan1.3 -o /dev/null -
