func.func @main(%a0: tensor<2x3xi8>) -> (tensor<6xi8>) {
  %r0 = "tosa.reshape"(%a0) <{new_shape = [-1]}> : (tensor<2x3xi8>) -> (tensor<6xi8>)
  "func.return"(%r0) : (tensor<6xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<1x2xi8>) {
  %r0 = "tosa.slice"(%a0) <{start = [1, 1], size = array<i64: 1, 2>}> : (tensor<2x3xi8>) -> (tensor<1x2xi8>)
  "func.return"(%r0) : (tensor<1x2xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<2x6xi8>) {
  %r0 = "tosa.tile"(%a0) <{multiples = [1, 2]}> : (tensor<2x3xi8>) -> (tensor<2x6xi8>)
  "func.return"(%r0) : (tensor<2x6xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<3x2xi8>) {
  %a1 = "tosa.const"() <{value = dense<[1, 0]> : tensor<2xi64>}> : () -> tensor<2xi64>
  %r0 = "tosa.transpose"(%a0, %a1) : (tensor<2x3xi8>, tensor<2xi64>) -> (tensor<3x2xi8>)
  "func.return"(%r0) : (tensor<3x2xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi32>) -> (tensor<2x3xi32>) {
  %a1 = "tosa.const"() <{value = dense<2> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
  %r0 = "tosa.div"(%a0, %a1) : (tensor<2x3xi32>, tensor<1x1xi32>) -> (tensor<2x3xi32>)
  "func.return"(%r0) : (tensor<2x3xi32>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xf32>) -> (tensor<1x3xf32>) {
  %r0 = "tosa.reduce_prod"(%a0) <{axis = 0 : i64}> : (tensor<2x3xf32>) -> (tensor<1x3xf32>)
  "func.return"(%r0) : (tensor<1x3xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi32>) -> (tensor<2x3xi32>) {
  %a1 = "tosa.const"() <{value = dense<6> : tensor<1x1xi32>}> : () -> tensor<1x1xi32>
  %r0 = "tosa.mul"(%a0, %a1) <{shift = 1 : i32}> : (tensor<2x3xi32>, tensor<1x1xi32>) -> (tensor<2x3xi32>)
  "func.return"(%r0) : (tensor<2x3xi32>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<2x4xi8>) {
  %a1 = "tosa.const"() <{value = dense<[[0, 0], [1, 0]]> : tensor<2x2xi32>}> : () -> tensor<2x2xi32>
  %r0 = "tosa.pad"(%a0, %a1) <{quantization_info = #tosa.pad_quant<input_zp = 9>}> : (tensor<2x3xi8>, tensor<2x2xi32>) -> (tensor<2x4xi8>)
  "func.return"(%r0) : (tensor<2x4xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xf32>) -> (tensor<4x5xf32>) {
  %a1 = "tosa.const"() <{value = dense<1> : tensor<2x2xi64>}> : () -> tensor<2x2xi64>
  %a2 = "tosa.const"() <{value = dense<2.5> : tensor<f32>}> : () -> tensor<f32>
  %r0 = "tosa.pad"(%a0, %a1, %a2) : (tensor<2x3xf32>, tensor<2x2xi64>, tensor<f32>) -> (tensor<4x5xf32>)
  "func.return"(%r0) : (tensor<4x5xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<2x3xi8>) {
  %r0 = "tosa.negate"(%a0) <{quantization_info = {input_zp = 1 : i32, output_zp = -7 : i32}}> : (tensor<2x3xi8>) -> (tensor<2x3xi8>)
  "func.return"(%r0) : (tensor<2x3xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<2x3xi8>) {
  %r0 = "tosa.clamp"(%a0) <{min_int = 0 : i64, max_int = 2147483647 : i64, min_fp = -1.0 : f32, max_fp = 1.0 : f32}> : (tensor<2x3xi8>) -> (tensor<2x3xi8>)
  "func.return"(%r0) : (tensor<2x3xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %r0 = "tosa.reluN"(%a0) <{max_int = 0 : i64, max_fp = 1.5 : f32}> : (tensor<2x3xf32>) -> (tensor<2x3xf32>)
  "func.return"(%r0) : (tensor<2x3xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xi8>) -> (tensor<2x1xi32>) {
  %a1 = "tosa.const"() <{value = dense<[[1, 2, 3]]> : tensor<1x3xi8>}> : () -> tensor<1x3xi8>
  %a2 = "tosa.const"() <{value = dense<10> : tensor<1xi32>}> : () -> tensor<1xi32>
  %r0 = "tosa.fully_connected"(%a0, %a1, %a2) <{quantization_info = #tosa.conv_quant<input_zp = 1, weight_zp = -1>}> : (tensor<2x3xi8>, tensor<1x3xi8>, tensor<1xi32>) -> (tensor<2x1xi32>)
  "func.return"(%r0) : (tensor<2x1xi32>) -> ()
}
// -----
func.func @main(%a0: tensor<2x3xui8>) -> (tensor<2x3xi8>) {
  %r0 = "tosa.rescale"(%a0) <{input_zp = 200 : i32, output_zp = 0 : i32, multiplier = [1073741824 : i32], shift = [29 : i32], scale32 = true, double_round = false, per_channel = false}> : (tensor<2x3xui8>) -> (tensor<2x3xi8>)
  "func.return"(%r0) : (tensor<2x3xi8>) -> ()
}
// -----
func.func @main(%a0: tensor<1x2x2x1xf32>) -> (tensor<1x1x1x1xf32>) {
  %r0 = "tosa.max_pool2d"(%a0) <{kernel = [2, 2], stride = [1, 1], pad = [0, 0, 0, 0]}> : (tensor<1x2x2x1xf32>) -> (tensor<1x1x1x1xf32>)
  "func.return"(%r0) : (tensor<1x1x1x1xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<1x2x2x1xf32>) -> (tensor<1x3x3x1xf32>) {
  %r0 = "tosa.resize"(%a0) <{output_size = [3, 3], stride = [0, 0], offset = [0, 0], shift = 0 : i32, stride_fp = [0.5 : f32, 0.5 : f32], offset_fp = [0.0 : f32, 0.0 : f32], mode = "BILINEAR"}> : (tensor<1x2x2x1xf32>) -> (tensor<1x3x3x1xf32>)
  "func.return"(%r0) : (tensor<1x3x3x1xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<1x2x2x1xf32>) -> (tensor<1x2x2x1xf32>) {
  %a1 = "tosa.const"() <{value = dense<1.0> : tensor<1x2x1x1xf32>}> : () -> tensor<1x2x1x1xf32>
  %a2 = "tosa.const"() <{value = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %r0 = "tosa.transpose_conv2d"(%a0, %a1, %a2) <{out_pad = [1, 0], stride = [1, 1], dilation = [1, 1], out_shape = [1, 2, 2, 1]}> : (tensor<1x2x2x1xf32>, tensor<1x2x1x1xf32>, tensor<1xf32>) -> (tensor<1x2x2x1xf32>)
  "func.return"(%r0) : (tensor<1x2x2x1xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<1x3x3x1xi8>) -> (tensor<1x2x2x1xi32>) {
  %a1 = "tosa.const"() <{value = dense<1> : tensor<1x2x2x1xi8>}> : () -> tensor<1x2x2x1xi8>
  %a2 = "tosa.const"() <{value = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %r0 = "tosa.conv2d"(%a0, %a1, %a2) <{pad = [0, 0, 0, 0], stride = [1, 1], dilation = [1, 1], quantization_info = {input_zp = 1 : i32, weight_zp = 0 : i32}}> : (tensor<1x3x3x1xi8>, tensor<1x2x2x1xi8>, tensor<1xi32>) -> (tensor<1x2x2x1xi32>)
  "func.return"(%r0) : (tensor<1x2x2x1xi32>) -> ()
}
// -----
func.func @main(%a0: tensor<1x2x2x1xf32>) -> (tensor<1x1x1x1xf32>) {
  %r0 = "tosa.avg_pool2d"(%a0) <{kernel = [2, 2], stride = [1, 1], pad = [0, 0, 0, 0]}> : (tensor<1x2x2x1xf32>) -> (tensor<1x1x1x1xf32>)
  "func.return"(%r0) : (tensor<1x1x1x1xf32>) -> ()
}
// -----
func.func @main(%a0: tensor<1x2x2xi8>, %a1: tensor<1x2x2xi8>) -> (tensor<1x2x2xi32>) {
  %r0 = "tosa.matmul"(%a0, %a1) <{quantization_info = #tosa.matmul_quant<a_zp = 1, b_zp = 2>}> : (tensor<1x2x2xi8>, tensor<1x2x2xi8>) -> (tensor<1x2x2xi32>)
  "func.return"(%r0) : (tensor<1x2x2xi32>) -> ()
}
// -----
func.func @main(%a0: tensor<1x2x2x1xi8>) -> (tensor<1x3x3x1xi8>) {
  %r0 = "tosa.resize"(%a0) <{scale = array<i64: 2, 1, 2, 1>, offset = array<i64: 0, 0>, border = array<i64: 0, 0>, mode = "NEAREST_NEIGHBOR"}> : (tensor<1x2x2x1xi8>) -> (tensor<1x3x3x1xi8>)
  "func.return"(%r0) : (tensor<1x3x3x1xi8>) -> ()
}
