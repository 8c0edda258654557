// The index of the largest square, as torch-mlir would lower it: with pow, and with i64.
func.func @main(%x: tensor<1x10xf32>) -> tensor<1xi64> {
  %two = "tosa.const"() <{values = dense<2.0> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
  %square = tosa.pow %x, %two : (tensor<1x10xf32>, tensor<1x1xf32>) -> tensor<1x10xf32>
  %index = tosa.argmax %square {axis = 1 : i32} : (tensor<1x10xf32>) -> tensor<1xi64>
  return %index : tensor<1xi64>
}
