// A strided convolution and a ReLU. It needs the profile pro_fp and nothing more.
func.func @main(%image: tensor<1x9x9x3xf32>, %weight: tensor<8x3x3x3xf32>) -> tensor<1x4x4x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %features = tosa.conv2d %image, %weight, %zero, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x9x9x3xf32>, tensor<8x3x3x3xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x8xf32>
  %activated = tosa.clamp %features {min_val = 0.0 : f32, max_val = 0x7F800000 : f32} : (tensor<1x4x4x8xf32>) -> tensor<1x4x4x8xf32>
  return %activated : tensor<1x4x4x8xf32>
}
