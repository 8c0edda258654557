// It conforms, but an id above 7 is outside the table.
func.func @main(%ids: tensor<1x3xi32>) -> tensor<1x3x1xf32> {
  %table = "tosa.const"() <{values = dense<0.5> : tensor<1x8x1xf32>}> : () -> tensor<1x8x1xf32>
  %rows = tosa.gather %table, %ids : (tensor<1x8x1xf32>, tensor<1x3xi32>) -> tensor<1x3x1xf32>
  return %rows : tensor<1x3x1xf32>
}
